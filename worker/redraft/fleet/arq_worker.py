"""The job loop, which claims jobs, runs each in its own task, and then frees the job's slot.

The main loop and `run_job` are arq's. Claiming and finishing are overridden, because redraft's Lua
scripts do both, so arq's minor version is pinned.

A `Claim` is a job that is leased to this worker, and a slot is the capacity for one running job.
The envelope is the job's stored kind and request. A flex job uses a provider's cheaper, slower
service tier. The leader is the one worker that does the fleet's maintenance and polls often.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, cast

import arq
import structlog
from arq.typing import StartupShutdown

from redraft.fleet.arq_pool import SharedConnectionPool
from redraft.fleet.background.heartbeat import Heartbeat
from redraft.fleet.background.job_poller import JobPoller
from redraft.fleet.definitions import Definitions
from redraft.fleet.execution.job_execution import JobExecution, Requeue
from redraft.fleet.job.runner import JobRunner, find_claim_error
from redraft.fleet.metrics import Metrics
from redraft.protocol.envelope import Envelope, decode_envelope
from redraft.protocol.errors import RedraftError
from redraft.protocol.requests import REQUEST_CLASSES
from redraft.protocol.results import Result
from redraft.runtime import user_code
from redraft.runtime.logs import format_job_id
from redraft.store.queue.claims import Claim, WorkerCapacity
from redraft.store.server.connection import Connection

log = structlog.get_logger()

_MAX_TRANSFER_BYTES = 4_000_000
"""No large job is claimed while the pending Redis reads and writes exceed this byte count."""
_MAX_FLEX_SLOT_FRACTION = 0.75
"""A flex call can take many minutes, so flex jobs may not occupy every slot."""


class ArqWorker(arq.Worker):
    """Runs up to `slot_count` jobs concurrently, and stores them in `executions` by job id."""

    def __init__(
        self,
        *,
        slot_count: int,
        executions: dict[str, JobExecution],
        connection: Connection,
        definitions: Definitions,
        poller: JobPoller,
        heartbeat: Heartbeat,
        runner: JobRunner,
        metrics: Metrics,
        on_startup: StartupShutdown,
    ) -> None:
        super().__init__(
            functions=[arq.func(self._run_envelope, name=kind) for kind in REQUEST_CLASSES],
            queue_name=connection.keys.normal_queue,
            redis_pool=SharedConnectionPool(connection),
            on_startup=on_startup,
            job_deserializer=_deserialize_job,
            job_serializer=lambda _: b"",  # The script that finishes a job writes its result.
            max_jobs=slot_count,
            max_tries=2**31,
            handle_signals=False,
            poll_delay=0,
            keep_result=0,
            log_results=False,
        )
        self.job_timeout_s = cast(Any, None)  # `JobExecution` enforces each job's own timeout.
        self._is_draining = False
        self._executions = executions
        self._connection = connection
        self._definitions = definitions
        self._models = definitions.models
        self._poller = poller
        self._heartbeat = heartbeat
        self._runner = runner
        self._metrics = metrics
        self._claim_lock = asyncio.Lock()
        self._flex_job_count = 0
        self._suspect_execution: JobExecution | None = None
        """A job that may have crashed earlier workers. At most one such job runs per worker."""

    def requeue_jobs(self) -> None:
        """Stop claiming, and requeue each job once its calls in flight have ended.

        A second call requeues the jobs immediately, and abandons their model calls.
        """
        for execution in self._executions.values():
            if self._is_draining:
                execution.stop_immediately(Requeue())
            else:
                execution.stop_gracefully(Requeue())
        self._is_draining = True

    async def wait_until_idle(self) -> None:
        """Wait until every job's task has ended. Claims are blocked during the wait."""
        async with self._claim_lock:  # A claim in flight may still return jobs.
            while self.tasks:
                await asyncio.wait(self.tasks.values())

    async def _poll_iteration(self) -> None:
        """Claim and start jobs up to the capacity, and wait until the next claim is due."""
        is_leader = self._heartbeat.leader_event.is_set()
        with suppress(RedraftError):  # The heartbeat logs a Redis outage.
            async with self._claim_lock:
                capacity = self._get_capacity()
                for claim in await self._poller.claim_jobs(capacity, is_leader=is_leader):
                    await self._start_job(claim)
        await self._poller.wait_for_next_poll(is_leader=is_leader)

    def _get_capacity(self) -> WorkerCapacity:
        job_count = len(self._executions)
        max_flex_job_count = math.ceil(_MAX_FLEX_SLOT_FRACTION * self.max_jobs)
        pending_bytes = self._models.count_starting_bytes() + self._connection.pending_request_bytes
        return WorkerCapacity(
            free_slot_count=0 if self._is_draining else max(0, self.max_jobs - job_count),
            used_slot_count=job_count,
            available_bytes=_MAX_TRANSFER_BYTES - pending_bytes,
            free_flex_slot_count=max_flex_job_count - self._flex_job_count,
            default_model=self._models.default_model,
            model_loads=self._models.get_loads(self._heartbeat.worker_count),
            can_claim_suspect_job=self._suspect_execution is None,
            should_share_burst=self._poller.should_share_burst,
            config_hash=self._definitions.config_hash,
        )

    async def _start_job(self, claim: Claim) -> None:
        """Allocate a slot for `claim`, and start the job's task.

        An earlier execution of the same job is stopped and awaited first. If the worker is
        draining, the new execution is told to requeue the job.
        """
        job_id = claim.job_id
        # A job that was requeued or rescued can be claimed again before its old task has ended.
        if previous_execution := self._executions.get(job_id):
            previous_execution.stop_immediately("lost")
            await asyncio.wait([self.tasks[job_id]])
        execution = self._executions[job_id] = JobExecution(claim, self._connection)
        self._models.add_starting_job(claim)
        if claim.mode == "flex":
            self._flex_job_count += 1
        if claim.is_suspect:
            self._suspect_execution = execution
        if self._is_draining:
            execution.stop_gracefully(Requeue())
        self.tasks[job_id] = self.loop.create_task(self._execute_job(execution))

    async def _execute_job(self, execution: JobExecution) -> None:
        """Run or reject the job of `execution`, and release its slot on every exit path."""
        claim = execution.claim
        structlog.contextvars.bind_contextvars(job_id=format_job_id(claim.job_id))
        user_code.current_job_id.set(claim.job_id)
        try:
            if claim_error := find_claim_error(claim):
                await self._runner.reject_job(execution, claim_error)
                await self.finish_job(claim.job_id)
            else:
                # arq reads the envelope, and calls `_run_envelope` and then `finish_job`.
                await self.run_job(claim.job_id, score=int(time.time() * 1000))
        except RedraftError as error:  # The job's lease will expire, and the leader requeues it.
            log.error("job.dropped", reason=str(error))
        finally:
            self._release_slot(execution)

    def _release_slot(self, execution: JobExecution) -> None:
        """Revert the state changes of `_start_job`, and notify the poller of the free capacity."""
        claim = execution.claim
        del self._executions[claim.job_id], self.tasks[claim.job_id]
        self._models.remove_starting_job(claim)
        if claim.mode == "flex":
            self._flex_job_count -= 1
        if self._suspect_execution is execution:
            self._suspect_execution = None
            self._poller.request_poll()
        self._poller.on_free_slot()

    async def _run_envelope(self, ctx: dict[Any, Any], envelope: Envelope) -> Result:
        """Run the job in `envelope` and return its result, as the arq function of all kinds.

        Raises `arq.Retry` if there is no result, so that arq does not treat the job as finished.
        """
        execution = self._executions[ctx["job_id"]]
        await self._runner.run_job(execution, envelope)
        if execution.result is None:  # The job was requeued, or another worker has its lease.
            raise arq.Retry
        return execution.result

    async def finish_failed_job(self, job_id: str, result_data: bytes | None) -> None:
        """Handle a job whose envelope arq did not find or could not deserialize."""
        await self._runner.handle_unreadable_job(self._executions[job_id])
        await self.finish_job(job_id)

    async def finish_job(self, job_id: str, *_: Any, **__: Any) -> None:
        """Wait until the job's result or its requeue is stored, and log the outcome.

        A finished job that is not a dry run is also counted in the metrics. If the lease was lost,
        arq's retry counter for the job is deleted.
        """
        execution = self._executions[job_id]
        await execution.journal.flush()
        result = execution.result
        if execution.journal.is_lease_lost or execution.stop_cause == "lost":
            log.info("job.dropped", reason="the job was ended externally, or its lease was lost")
            with suppress(RedraftError):
                await execution.journal.delete_arq_retry_counter()
        elif result is None:
            log.info("job.handed_back")
        else:
            if execution.claim.mode != "dry":
                self._metrics.record_finished_job(result)
            log.info(
                "job.finished",
                status=result.status,
                reason=result.error.code if result.error else result.stop_reason,
                calls=result.usage.calls,
                tokens=result.usage.tokens,
                cost=result.usage.cost,
                seconds=round(execution.clock.elapsed_seconds, 3),
            )


def _deserialize_job(payload: bytes) -> dict[str, Any]:
    """Convert a JSON envelope to arq's job format, with the `Envelope` as the only argument.

    `payload` is never unpickled. If this function raises, arq calls `finish_failed_job`. The
    envelope's own try count is ignored, because deliveries are counted under the job's lease.
    """
    envelope = decode_envelope(payload)
    if envelope.f not in REQUEST_CLASSES:
        # Raise here, because arq's warning about an unknown function would log the user's value.
        envelope.parse_request()
    return {"f": envelope.f, "a": (envelope,), "k": {}, "t": None, "et": time.time() * 1000}
