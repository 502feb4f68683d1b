"""Resolves a job's envelope to a validated request, applying inherited options and a pipeline.

The envelope is the job as arq stores it: `f` is the job's kind, and `k` has the request's fields.
A confirmation is an agent job that approves or rejects a pending action. It inherits the options of
the turn that proposed the action.

A pipeline is a named, versioned set of request fields in redraft.toml. To reroute a job is to
requeue it for a live worker with another configuration.
"""

from dataclasses import dataclass, field
from functools import partial

from redraft.fleet.definitions import Definitions
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.job.model_replacement import replace_missing_models
from redraft.fleet.job.routing import JobRouter
from redraft.protocol.confirmations import InheritedOptions, apply_options, is_confirmation
from redraft.protocol.envelope import Envelope
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.events import RawEvent, Started
from redraft.protocol.pipelines import Pipeline
from redraft.protocol.requests import AgentRequest, Request
from redraft.protocol.results import Pending
from redraft.store.store import Store


@dataclass(slots=True)
class PreparedJob:
    """A job that this worker can run, with the data that was read to validate it."""

    envelope: Envelope
    """The stored envelope with the inherited options, and without the pipeline's fields."""
    session_fields: dict[str, str]
    """The stored fields of an agent job's session. Empty if the job has no existing session."""
    pipeline: Pipeline | None = None
    request: Request = field(init=False)


class JobPreparer:
    """Validates a claimed job against this worker's models, pipelines, plugins and apps."""

    def __init__(self, store: Store, definitions: Definitions, router: JobRouter) -> None:
        self._store = store
        self._definitions = definitions
        self._router = router

    async def prepare_job(self, execution: JobExecution, envelope: Envelope) -> PreparedJob | None:
        """Return the validated job, or None if it was requeued.

        On the job's first start, also check its webhook, store its `started` event, and pin its
        pipeline's version. Raise InvalidRequest if no live worker can run the job.
        """
        job = PreparedJob(envelope, await self._read_session_fields(envelope))
        state, inherited_options = execution.state, None
        pipeline_version = state.pipeline_version
        if is_confirmation(envelope):
            if await self._update_inherited_options(execution, job):
                return None
            if state.inherited_options:
                inherited_options = InheritedOptions.model_validate_json(state.inherited_options)
                job.envelope = apply_options(envelope, inherited_options.options)
                if not envelope.k.get("pipeline"):
                    pipeline_version = pipeline_version or inherited_options.pipeline_version
        is_resumed = state.has_started or bool(inherited_options and not envelope.k.get("model"))
        if not await self._resolve_or_reroute(
            execution, job, pipeline_version, is_resumed=is_resumed
        ):
            return None
        if state.has_started:
            return job
        # A deploy that removes a webhook fails neither a started job nor a pending confirmation.
        if not inherited_options or envelope.k.get("webhook"):
            await self._definitions.check_webhook(job.request.webhook)
        started_event = Started(kind=envelope.f, request=envelope.k)
        started_event.pipeline_version = job.pipeline.version if job.pipeline else None
        started_event.inherited_options = inherited_options.options if inherited_options else None
        execution.journal.append_event(started_event)
        if job.pipeline and not await execution.journal.pin_pipeline(job.pipeline):
            return None  # The job was requeued, to wait as its pipeline specifies.
        return job

    async def _resolve_or_reroute(
        self,
        execution: JobExecution,
        job: PreparedJob,
        pipeline_version: str | None,
        *,
        is_resumed: bool,
    ) -> bool:
        """Set `job.request` and return True, or reroute the job and return False.

        `is_resumed` means that the job has started, or is a confirmation that inherits its model.
        Its missing models are then replaced, but only if no live worker has them. Raises
        InvalidRequest if the job can be neither resolved nor rerouted.
        """
        for should_replace_models in (False, True) if is_resumed else (False,):
            try:
                await self._resolve_request(
                    job, pipeline_version, should_replace_models=should_replace_models
                )
                return True
            except InvalidRequest as error:
                if await self._router.reroute_job(execution, error):
                    return False
                last_error = error
        raise last_error

    async def _resolve_request(
        self, job: PreparedJob, pipeline_version: str | None, *, should_replace_models: bool
    ) -> None:
        """Set `job.pipeline` and `job.request`. Raise InvalidRequest if either is invalid here.

        `pipeline_version` is None for the current version. With `should_replace_models`, each model
        that this worker does not define is replaced by a successor, where one exists.
        """
        definitions = self._definitions
        job.pipeline = await definitions.resolve_pipeline(job.envelope, pipeline_version)
        request = definitions.parse_request(job.envelope, job.pipeline)
        if should_replace_models:
            request = await replace_missing_models(request, job.envelope, definitions, self._store)
        job.request = definitions.check_request(request)
        if isinstance(request, AgentRequest):
            definitions.check_app(job.session_fields.get("app") or request.app)

    async def _read_session_fields(self, envelope: Envelope) -> dict[str, str]:
        """Return the stored fields of an agent job's session, or {} if there is no such session."""
        session = envelope.k.get("session")
        if envelope.f != "agent" or not isinstance(session, str):
            return {}
        read_fields = partial(self._store.sessions.read_fields, session)
        return await self._store.connection.retry_until_available(read_fields)

    async def _update_inherited_options(self, execution: JobExecution, job: PreparedJob) -> bool:
        """Requeue a confirmation whose inherited options are stale. Return whether it did.

        They are stale if the job has not started and they differ from the options of the session's
        pending action. The job is requeued with the latter.
        """
        state, session_fields = execution.state, job.session_fields
        is_resumed_retry = state.turn_id and state.turn_id == session_fields.get("last_turn")
        if state.has_started or is_resumed_retry or not session_fields.get("pending"):
            return False
        pending_id = Pending.model_validate_json(session_fields["pending"]).id
        if job.envelope.k.get("pending_id") not in (None, pending_id):
            return False
        options = session_fields.get("pending_options")
        if not options or InheritedOptions.model_validate_json(options).pending_id != pending_id:
            options = await self._recover_options(execution, job, pending_id)
        if not options or options == state.inherited_options:
            return False
        await execution.journal.replace_inherited_options(options)
        return True

    async def _recover_options(
        self, execution: JobExecution, job: PreparedJob, pending_id: str
    ) -> str | None:
        """Return a pending action's options as JSON, from the log of the turn that proposed it.

        Earlier versions of redraft stored no options in the session. Returns None without the log.
        """
        session = job.envelope.k["session"]
        # A turn id is the job id, a space, and the job's due time.
        turn_job_id = job.session_fields.get("last_turn", "").rpartition(" ")[0]
        read_log = partial(
            self._store.batch_reader.read_log_page, turn_job_id, after_seq=0, limit=1
        )
        entries, _ = await self._store.connection.retry_until_available(read_log)
        raw_event = RawEvent.from_json(entries[0]) if entries else None
        started_event = raw_event.parse() if raw_event else None
        if (
            not isinstance(started_event, Started)
            or started_event.request.get("session") != session
        ):
            return None  # The turn's job has expired, or its id was used again.
        turn_fields = started_event.request
        if turn_fields.get("message") is None and turn_fields.get("confirm") is None:
            return None  # A turn with only `set_state` cannot have left the action pending.
        turn_envelope = Envelope(f=started_event.kind, k=turn_fields)
        turn_envelope = apply_options(turn_envelope, started_event.inherited_options or {})
        options = InheritedOptions.from_turn(
            turn_envelope,
            pending_id,
            execution.claim.priority_index,
            started_event.pipeline_version,
        )
        return options.model_dump_json()
