"""The worker's services for the agent loop: actions that run once, and text editing for actions.

A turn is one agent job and its retries. An action is a user-defined function that the agent's model
calls, and its label is its position in the turn.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from pydantic_core import to_json

from redraft.agent.actions import ActionOutcome
from redraft.agent.app import EditFunction
from redraft.agent.conversation import SessionUpdate
from redraft.editing.document_editor import DocumentEditor
from redraft.fleet.calls.hashing import hash_parts
from redraft.fleet.execution.job_execution import JobExecution
from redraft.fleet.job.agent_session import AgentSession
from redraft.model import ALL_ERROR_CODES, AcceptedReply, ContentRetry, Model, Prompt, ReplyParser
from redraft.protocol.events import Revision
from redraft.protocol.formats import Format
from redraft.protocol.messages import Message
from redraft.protocol.requests import AgentRequest, Step

_OUTCOME_ADAPTER = TypeAdapter(ActionOutcome)


class _ActionModel:
    """The `Model` for an action's edit. A failed prompt raises in the action, not in the job.

    `key_parts` are added to the key of every stored reply.
    """

    def __init__(self, model: Model, key_parts: Sequence[str]) -> None:
        self._model = model
        self._key_parts = key_parts
        self.max_attempts = model.max_attempts
        self.cache_reply = model.cache_reply

    async def request_reply[T](self, prompt: Prompt, parse: ReplyParser[T]) -> AcceptedReply[T]:
        return await self._model.request_reply(self._adapt_prompt(prompt), parse)

    def record_retry(self, prompt: Prompt, retry: ContentRetry) -> None:
        self._model.record_retry(self._adapt_prompt(prompt), retry)

    def _adapt_prompt(self, prompt: Prompt) -> Prompt:
        """Return `prompt` with `key_parts` in its key, and with every error recoverable."""
        key_material = "\0".join([prompt.key_material, *self._key_parts])
        return replace(prompt, key_material=key_material, recoverable_error_codes=ALL_ERROR_CODES)


class AgentHost:
    """Implements the agent loop's `Host`. The conversation of `session` must already be loaded."""

    def __init__(
        self,
        execution: JobExecution,
        request: AgentRequest,
        session: AgentSession,
        model: Model,
        max_state_bytes: int,
    ) -> None:
        self.model = model
        self.job_id = execution.claim.job_id
        self.max_state_bytes = max_state_bytes
        self.request_digest = session.request_digest
        self._execution = execution
        self._request = request
        self._session = session
        self._action_revisions: list[Revision] = []
        """The results of the edits that the running action has made."""

    def derive_key(self, *parts: str) -> str:
        """Return a hash of `parts` that is the same in every execution and retry of this turn."""
        return hash_parts(self._session.turn_id, *parts)

    def save(self, output: Message | SessionUpdate) -> None:
        self._session.save_output(output)

    async def run_once(
        self, label: str, description: str, work: Callable[[], Awaitable[ActionOutcome]]
    ) -> ActionOutcome:
        """Return the stored outcome for `label`, or else run `work` and store its outcome.

        `description` names the action in the error if it crashes the worker. An outcome without an
        error receives the notices (`unedited`, `doubts`) and the model names of the action's edits.
        """
        execution, revisions = self._execution, self._action_revisions
        outcome_key = f"{label} {self.request_digest}"
        if stored_outcome := execution.state.pop_action_outcome(outcome_key):
            return _OUTCOME_ADAPTER.validate_json(stored_outcome)
        await execution.prepare_user_code(description)
        with execution.track_user_code():
            revisions.clear()
            outcome = await work()
        if not outcome.error:
            outcome.unedited = [notice for revision in revisions for notice in revision.unedited]
            outcome.doubts = [notice for revision in revisions for notice in revision.doubts]
            model_names = (name for revision in revisions for name in revision.models)
            outcome.models = list(dict.fromkeys(model_names))
        execution.journal.save_action_outcome(outcome_key, to_json(outcome))
        return outcome

    def create_edit_function(self, label: str) -> EditFunction:
        """Return `Context.edit` for the action `label`. Its defaults are the request's fields."""
        request, publish_event = self._request, self._execution.journal.publish_event

        async def edit_text(
            text: str,
            instruction: str,
            part: tuple[int, int] | None = None,
            *,
            format: Format | None = None,
            guide: str | None = None,
            keep: Sequence[str] | None = None,
        ) -> str:
            """Return `text` edited by `instruction`, and record the revision for `run_once`.

            `part` is the range of `text` to edit, or None for all of it. `guide` is a style guide,
            and `keep` has the terms that the edit must preserve.
            """
            guide = guide or request.guide
            keep = request.keep if keep is None else keep
            # A retried turn inherits every reply, so the key includes the edit's options.
            key_parts = ([guide] if guide else []) + request.get_output_key_parts()
            model = _ActionModel(self.model, key_parts)
            editor = DocumentEditor(model, publish_event, format or request.format, guide, keep)
            step = Step(instruction=instruction)
            output = await editor.apply_step(step, text, label, text_range=part)
            self._action_revisions.append(await output.build_revision(0, instruction))
            return output.text

        return edit_text
