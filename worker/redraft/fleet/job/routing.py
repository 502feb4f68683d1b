"""Requeues a job that this worker cannot run, for a worker that can.

Each worker that declines the job adds to its `RoutingHistory`, which excludes more workers, so the
job cannot circulate forever. A route is "?" or "!" followed by the config hashes of the excluded
workers: "?" if a live worker may be able to run the job, and "!" if it waits for a worker with
another configuration, which the stored field `parked_config_hashes` calls parked.
store/queue/lib/workers.lua applies the routes.

Workers with the same validation hash accept the same request fields and limits. Workers with the
same config hash also define the same models, pipelines, apps and plugins.
"""

from pydantic import Field

from redraft.fleet.definitions import Definitions, UnsupportedRequest, list_defined_names
from redraft.fleet.execution.job_execution import JobExecution
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.events import Waiting
from redraft.protocol.reports import WorkerReport
from redraft.protocol.results import Record
from redraft.store.store import Store


class RoutingHistory(Record):
    """The properties of the workers that cannot run one job. It is stored as JSON."""

    required_names: set[str] = Field(default_factory=set)
    """The definitions that were missing on a worker, such as `model:large`."""
    rejected_validation_hashes: set[str] = Field(default_factory=set)
    """The hashes of the workers that found the request invalid for another reason."""
    parked_config_hashes: set[str] = Field(default_factory=set)
    """The hashes of the workers that could neither run the job nor find a worker that could."""

    def allows_worker(self, worker: WorkerReport) -> bool:
        """Return whether `worker` accepts new jobs, and no earlier failure excludes it."""
        return (
            not worker.draining
            and self.required_names <= list_defined_names(worker)
            and worker.validation_hash not in self.rejected_validation_hashes
            and worker.config_hash not in self.parked_config_hashes
        )


class JobRouter:
    """Requeues a job so that only workers with another configuration or version claim it."""

    def __init__(self, store: Store, definitions: Definitions) -> None:
        self._store = store
        self._definitions = definitions

    async def reroute_job(self, execution: JobExecution, error: InvalidRequest) -> bool:
        """Requeue the job if another live worker might not raise `error`. Return whether it did.

        The job's history gains the names that `error` reports as missing, or else this worker's
        validation hash. If the result is False, nothing is stored.
        """
        read_report = self._store.reports.read_fleet_report
        workers = (await self._store.connection.retry_until_available(read_report)).workers
        history = _read_history(execution)
        # Stop requiring a model that no live worker has, because it can be replaced.
        live_names = {name for worker in workers for name in list_defined_names(worker)}
        history.required_names &= live_names
        missing_names = error.missing_names if isinstance(error, UnsupportedRequest) else set()
        newly_missing_names = missing_names - history.required_names
        history.required_names |= missing_names
        if not missing_names:
            history.rejected_validation_hashes.add(self._definitions.validation_hash)
        candidate_hashes = {
            worker.config_hash for worker in workers if history.allows_worker(worker)
        }
        candidate_hashes.discard(self._definitions.config_hash)
        if candidate_hashes - {None}:
            live_hashes = {
                self._definitions.config_hash,
                *(worker.config_hash for worker in workers),
            }
            excluded_hashes = sorted(filter(None, live_hashes - candidate_hashes))
            _requeue_job(execution, error, history, route=f"?{','.join(excluded_hashes)}")
            return True
        newly_missing_models = [
            name.removeprefix("model:") for name in newly_missing_names if name.startswith("model:")
        ]
        if candidate_hashes and newly_missing_models:
            # An earlier version has no config hash and ignores routes, but it claims by model.
            _requeue_job(execution, error, history, model=min(newly_missing_models))
            return True
        return False

    def requeue_for_other_config(self, execution: JobExecution, error: InvalidRequest) -> None:
        """Requeue the job until a worker with another configuration claims it."""
        history = _read_history(execution)
        history.parked_config_hashes.add(self._definitions.config_hash)
        route = f"!{','.join(sorted(history.parked_config_hashes))}"
        _requeue_job(execution, error, history, route=route)


def _read_history(execution: JobExecution) -> RoutingHistory:
    return RoutingHistory.model_validate_json(execution.state.routing_history or "{}")


def _requeue_job(
    execution: JobExecution,
    error: InvalidRequest,
    history: RoutingHistory,
    *,
    route: str | None = None,
    model: str | None = None,
) -> None:
    """Store `history`, and requeue the job under `route` or among the jobs of `model`."""
    detail = f"the job needs a worker with another configuration or version; last error: {error}"
    execution.journal.save_routing(history.model_dump_json(), detail)
    execution.journal.requeue_job(elapsed_seconds=None, delay_seconds=0, model=model, route=route)
    execution.journal.publish_event(Waiting(reason=detail))
