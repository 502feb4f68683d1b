"""Runs one execution of a job, from its envelope (the request as arq stores it) to its result.

A resumed editing job continues after the last revision or review in its log. A resumed agent job
starts again, and does not store its earlier events a second time. In both cases, stored replies
replace the calls that were already paid for.

An execution is one worker's run of a job, from its claim until the job ends or is requeued. To
reroute a job is to requeue it for a live worker with another configuration. A resume record stores
the attempts at one prompt, so that another job can continue after them.
"""

from functools import partial

import structlog

from redraft.agent.loop import Agent
from redraft.config.settings import WorkerSettings
from redraft.editing.job import EditJob
from redraft.fleet.calls.budget import JobBudget
from redraft.fleet.calls.model_caller import ModelCaller
from redraft.fleet.calls.prompt_cache import PromptCache
from redraft.fleet.calls.retries import RetryingModel
from redraft.fleet.definitions import Definitions, UnsupportedRequest
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.job.agent_host import AgentHost
from redraft.fleet.job.agent_session import AgentSession
from redraft.fleet.job.checkpoints import store_new_outputs
from redraft.fleet.job.dry_run import DryRunEstimator
from redraft.fleet.job.plugin_host import PluginHost
from redraft.fleet.job.preparation import JobPreparer, PreparedJob
from redraft.fleet.job.reply_storage import ReplyStorage
from redraft.fleet.job.routing import JobRouter
from redraft.fleet.telemetry import trace_job
from redraft.protocol.confirmations import is_confirmation
from redraft.protocol.envelope import (
    Envelope,
    decode_envelope,
    read_unvalidated_field,
    recover_metadata,
    validate_name,
)
from redraft.protocol.errors import InvalidRequest, JobError
from redraft.protocol.events import Review, Revision
from redraft.protocol.requests import AgentRequest, EditRequest
from redraft.protocol.results import Result
from redraft.store.journal.state import JobState
from redraft.store.queue.claims import Claim
from redraft.store.store import Store

log = structlog.get_logger()

MAX_DELIVERIES = 5
"""The maximum number of consecutive claims of a job that store no progress."""


def find_claim_error(claim: Claim) -> JobError | None:
    """Return the error that must fail the job before its envelope is read, if there is one."""
    if claim.delivery_count > MAX_DELIVERIES:
        message = (
            f"{MAX_DELIVERIES} consecutive workers died while running the job, with no progress"
        )
        return JobError("too_many_deliveries", message)
    try:
        validate_name("job id", claim.job_id)
    except InvalidRequest as error:
        return JobError("invalid_request", str(error))
    return None


class JobRunner:
    """Each public method ends an execution: it stores a result or requeues the job."""

    def __init__(
        self,
        settings: WorkerSettings,
        store: Store,
        definitions: Definitions,
        reply_storage: ReplyStorage,
    ) -> None:
        self._settings = settings
        self._store = store
        self._reply_storage = reply_storage
        self._definitions = definitions
        self._models = definitions.models
        self._router = JobRouter(store, definitions)
        self._preparer = JobPreparer(store, definitions, self._router)

    async def run_job(self, execution: JobExecution, envelope: Envelope) -> None:
        """Validate and run the job. If this worker cannot run it, requeue it or fail it."""
        await self._load_state(execution, has_inherited_state=is_confirmation(envelope))
        with trace_job(execution, envelope):
            try:
                job = await self._preparer.prepare_job(execution, envelope)
            except InvalidRequest as error:
                await self._requeue_or_reject_job(execution, error)
                return
            if job:  # None if `prepare_job` requeued the job for another worker.
                await self._run_prepared_job(execution, job)

    async def handle_unreadable_job(self, execution: JobExecution) -> None:
        """Reroute or fail a job whose envelope is missing, malformed or of an unknown kind."""
        raw_envelope = await self._read_raw_envelope(execution)
        if raw_envelope is None:
            message = (
                "the job's key no longer exists; with a stock arq client, pass a long _expires"
            )
            await self.reject_job(execution, JobError("expired", message))
            return
        await self._load_state(execution)
        error = _find_envelope_error(raw_envelope)
        if not await self._router.reroute_job(execution, error):
            await self._requeue_or_reject_job(execution, error)

    async def reject_job(self, execution: JobExecution, error: JobError) -> None:
        """Fail the job with `error`, without running it.

        The result has the job's stored usage and metadata. If no worker defines the job's webhook,
        no message is posted.
        """
        raw_envelope = await self._read_raw_envelope(execution)
        await self._load_state(execution)
        state = execution.state
        if error.code == "too_many_deliveries" and state.user_code_description:
            error = JobError(error.code, f"{error}; {state.user_code_description} was running")
        result = _create_failed_result(error)
        result.usage = state.usage.to_usage()
        result.metadata = recover_metadata(raw_envelope, state.inherited_options)
        try:
            await self._definitions.check_webhook(read_unvalidated_field(raw_envelope, "webhook"))
        except InvalidRequest:
            execution.journal.suppress_webhook()
        execution.finish(result)

    async def _requeue_or_reject_job(self, execution: JobExecution, error: InvalidRequest) -> None:
        """Fail a job that no live worker can run, with `invalid_request`.

        If the job has started and `error` is an `UnsupportedRequest`, requeue it until a worker
        with another configuration joins the fleet.
        """
        if execution.state.has_started and isinstance(error, UnsupportedRequest):
            self._router.requeue_for_other_config(execution, error)
        else:
            await self.reject_job(execution, JobError("invalid_request", str(error)))

    async def _read_raw_envelope(self, execution: JobExecution) -> str | None:
        read_envelope = partial(self._store.jobs.read_raw_envelope, execution.claim.job_id)
        return await self._store.connection.retry_until_available(read_envelope)

    async def _load_state(
        self, execution: JobExecution, *, has_inherited_state: bool = False
    ) -> None:
        """Load `execution.state` from Redis, unless the job is known to have no stored state.

        `has_inherited_state` forces the load. It is set for the confirmation of an agent's action,
        which may have inherited options before its first execution.
        """
        if execution.claim.has_state or has_inherited_state:
            execution.state = await JobState.load(self._store.connection, execution.claim.job_id)

    async def _run_prepared_job(self, execution: JobExecution, job: PreparedJob) -> None:
        """Run `job` under its timeout and budget, and then store its result or requeue it.

        An exception becomes a failed result. If the lease was lost, neither happens.
        """
        request, journal = job.request, execution.journal
        budget = JobBudget(execution, request, self._settings.max_tokens)
        caller = ModelCaller(execution, request, self._models, budget)
        reply_cache = self._reply_storage.create_cache(journal)
        resume_records = self._reply_storage.create_resume_records()
        cache = PromptCache(
            request, reply_cache, resume_records, caller.get_model_config, execution.pause_clock
        )
        model = RetryingModel(request, caller, journal, execution.state, cache)
        try:
            with execution.run_with_timeout(request.timeout):
                match request:
                    case EditRequest(dry_run=True):
                        plugins = self._create_plugin_host(execution, request)
                        estimator = DryRunEstimator(request, self._models, caller, model, plugins)
                        result = await estimator.estimate_job()
                    case EditRequest():
                        result = await self._run_edit_job(execution, request, model, budget)
                    case AgentRequest():
                        result = await self._run_agent_job(execution, job, request, model, budget)
        except JobError as error:
            execution.stop_cause = error
        except InvalidRequest as error:  # Some limits can be checked only by parsing the text.
            execution.stop_cause = JobError("invalid_request", str(error))
        except Exception as error:
            log.exception("job.crashed")
            message = f"redraft raised an unexpected {type(error).__name__}; see the worker's log"
            execution.stop_cause = JobError("internal_error", message)

        if resume_records and not (isinstance(request, EditRequest) and request.dry_run):
            resume_records.release_records(execution.stop_cause)
        if isinstance(execution.stop_cause, JobError):
            result = _create_failed_result(execution.stop_cause)
        elif execution.stop_cause:
            execution.finish(None)  # Requeues the job if `stop_cause` is a `Requeue`.
            return
        result.usage, result.metadata = budget.usage.to_usage(), request.metadata
        execution.finish(result)

    async def _run_edit_job(
        self, execution: JobExecution, request: EditRequest, model: RetryingModel, budget: JobBudget
    ) -> Result:
        """Run an editing job, continuing after the revisions and reviews that its log has."""
        stored_events: list[Revision | Review] = []
        if execution.state.checkpoint.output_count:
            with execution.pause_clock():
                stored_events = await self._read_revisions_and_reviews(execution.claim.job_id)
        plugins = self._create_plugin_host(execution, request)
        edit_job = EditJob(request, model, plugins, execution.journal.report_progress)
        events = store_new_outputs(edit_job.iter_events(stored_events), execution, budget)
        return await edit_job.build_result(events)

    async def _read_revisions_and_reviews(self, job_id: str) -> list[Revision | Review]:
        return [
            event
            async for raw_event in self._store.job_reader.iter_events(job_id, after_seq=1)
            if isinstance(event := raw_event.parse(), Revision | Review)
        ]

    def _create_plugin_host(self, execution: JobExecution, request: EditRequest) -> PluginHost:
        plugins = self._definitions.plugins
        return PluginHost(plugins, execution, request, self._settings.max_text_bytes)

    async def _run_agent_job(
        self,
        execution: JobExecution,
        job: PreparedJob,
        request: AgentRequest,
        model: RetryingModel,
        budget: JobBudget,
    ) -> Result:
        """Load the job's session, and run one agent turn."""
        session = AgentSession(execution, job, request, self._store, self._settings.session_ttl)
        app = session.select_app(self._definitions.apps)
        with execution.pause_clock():
            conversation = await session.load_conversation(app)
        host = AgentHost(execution, request, session, model, self._settings.max_text_bytes)
        agent = Agent(app, request, conversation, host)
        outputs = store_new_outputs(agent.run(), execution, budget, session.save_output)
        return await agent.build_result(outputs)


def _find_envelope_error(raw_envelope: str) -> InvalidRequest:
    """Decode `raw_envelope` again, and return the error that arq has discarded."""
    try:
        decode_envelope(raw_envelope).parse_request()
    except InvalidRequest as error:
        return UnsupportedRequest(error)
    return InvalidRequest("the job's key changed while a worker was reading it")


def _create_failed_result(error: JobError) -> Result:
    return Result(status="failed", error=error.to_failure())
