"""The attempt loop: the only layer that retries a prompt, and that reuses stored replies.

Every reply is journalled before it is parsed, and every failed attempt is journalled too. So a
resumed job repeats no completed call, and continues with its remaining attempts. All I/O is
behind the constructor's arguments, so tests run this loop without Redis.

The journal is the progress that one job stores in Redis, by reply key. The cache and the resume
records are shared between jobs: the cache has a prompt's accepted reply, and a resume record also
has its failed attempts. A length error means that the prompt was too long for the model. A marker
is a stored flag. A job that retries another job inherits that job's replies.
"""

from typing import NoReturn, Protocol

from pydantic import TypeAdapter
from pydantic_core import to_json

from redraft.fleet.calls.hashing import hash_parts
from redraft.fleet.calls.prompt_cache import PromptCache
from redraft.fleet.calls.resume_records import ResumeRecord
from redraft.fleet.calls.stored_errors import (
    add_failed_attempt,
    decode_last_rejection,
    decode_length_error,
)
from redraft.model import (
    AcceptedReply,
    ContentRetry,
    Prompt,
    PromptError,
    Reply,
    ReplyParser,
    ReplyRejectedError,
    TooLongError,
    format_check_failure,
)
from redraft.protocol.errors import JobError
from redraft.protocol.events import BaseEvent, Retry
from redraft.protocol.requests import EditRequest, Request
from redraft.store.journal.state import FailedAttempts, JobState

_REPLY_ADAPTER = TypeAdapter(Reply)
_PAID_REJECTION_CODES = ("check_failed", "too_long", "refused")
"""Rejections of a reply that was paid for. Any other code means that the call returned no reply."""


class ReplyFetcher(Protocol):
    """Makes single attempts. `ModelCaller` implements it."""

    async def fetch_reply(self, prompt: Prompt, attempts: FailedAttempts) -> Reply:
        """Return one reply. Raise `ReplyRejectedError` if the attempt fails and may be retried."""

    async def fail_prompt(self, prompt: Prompt, error: PromptError) -> NoReturn:
        """Raise `error` if it is recoverable for `prompt`, and otherwise fail the job with it."""


class AttemptJournal(Protocol):
    """The methods of `Journal` that the attempt loop uses."""

    def save_reply(
        self, reply_key: str, reply: bytes | str, /, *, is_paid_by_retry: bool = ...
    ) -> None: ...

    def reject_reply(self, reply_key: str, attempts: FailedAttempts, /) -> None: ...

    def save_length_error(self, reply_key: str, error: JobError, /) -> None: ...

    def set_marker(self, marker: str, /) -> None: ...

    def append_event(self, event: BaseEvent, /) -> None: ...


class RetryingModel:
    """The `Model` of one job execution. `state` has the writes of earlier executions."""

    def __init__(
        self,
        job_request: Request,
        fetcher: ReplyFetcher,
        journal: AttemptJournal,
        state: JobState,
        cache: PromptCache,
    ) -> None:
        self.max_attempts = job_request.max_attempts
        self._fetcher = fetcher
        self._journal = journal
        self._state = state
        self._cache = cache
        self._request_key_parts = _get_request_key_parts(job_request)
        self._unbilled_keys: set[str] = set()
        """The keys of replies that came from the cache or from the job that this job retries."""

    async def request_reply[T](self, prompt: Prompt, parse: ReplyParser[T]) -> AcceptedReply[T]:
        """Return the first reply that `parse` accepts, trying a stored or cached reply first.

        `parse` rejects a reply by raising `ReplyRejectedError`. Each new reply and each rejection
        is journalled, and the accepted reply is cached if the job and `prompt.cache_policy` allow
        it. The returned attempt count omits a cached or inherited reply. A stored length error is
        raised again without a call. If no attempt remains, `fail_prompt` raises `PromptError` or
        fails the job.
        """
        reply_key = self._derive_reply_key(prompt)
        record_key = self._cache.derive_record_key(prompt)
        attempts, stored_reply, length_error = await self._load_progress(
            prompt, reply_key, record_key
        )
        if length_error:
            raise decode_length_error(length_error, prompt.label, attempts.attempt_count)
        if not (stored_reply or prompt.is_repeat):
            stored_reply = await self._cache.read_reply(prompt)
            if stored_reply:
                self._journal.save_reply(reply_key, stored_reply)
                self._unbilled_keys.add(reply_key)
        if stored_reply and self._state.is_reply_inherited(reply_key):
            self._unbilled_keys.add(reply_key)

        last_rejection = None
        while stored_reply or self._has_remaining_attempt(prompt, attempts):
            try:
                if stored_reply:
                    reply = _REPLY_ADAPTER.validate_json(stored_reply)
                else:  # Providers have no idempotency keys, so a crash here repeats a paid call.
                    current_prompt = prompt.with_attempt_count(attempts.attempt_count)
                    reply = await self._fetcher.fetch_reply(current_prompt, attempts)
                    is_retry = self._state.is_retry
                    self._journal.save_reply(reply_key, to_json(reply), is_paid_by_retry=is_retry)
                value = await parse(reply)
            except ReplyRejectedError as rejection:
                # Without its traceback, the exception forms no reference cycle with this frame.
                stored_reply, last_rejection = None, rejection.with_traceback(None)
                attempts = self._record_rejection(prompt, reply_key, attempts, rejection)
                if record_key and rejection.code in _PAID_REJECTION_CODES:
                    await self._cache.save_resume_record(record_key, ResumeRecord(attempts))
            except PromptError as error:
                error.attempt_count = attempts.attempt_count
                if isinstance(error, TooLongError):
                    await self._record_length_error(reply_key, record_key, attempts, error)
                raise
            else:
                is_billed = reply_key not in self._unbilled_keys
                if is_billed and prompt.cache_policy != "later":
                    self._cache.save_reply(prompt, reply)
                if record_key and not (stored_reply or self._cache.is_from_fallback(prompt, reply)):
                    record = ResumeRecord(attempts, to_json(reply).decode())
                    await self._cache.save_resume_record(record_key, record)
                return AcceptedReply(value, attempts.attempt_count + (1 if is_billed else 0))

        last_rejection = last_rejection or decode_last_rejection(attempts)
        final_error = _create_final_error(prompt, last_rejection, attempts.attempt_count)
        await self._fetcher.fail_prompt(prompt, final_error)

    def cache_reply(self, prompt: Prompt, reply: Reply) -> None:
        self._cache.save_reply(prompt, reply)

    def record_retry(self, prompt: Prompt, retry: ContentRetry) -> None:
        """Store a `retry` event for text whose accepted reply to `prompt` then failed a check.

        Do nothing if the event is stored already, or if that reply was cached or inherited.
        """
        reply_key = self._derive_reply_key(prompt)
        # Stored markers hash the label only up to its first colon, which a JSON key may contain.
        marker = hash_parts(reply_key, retry.label.partition(":")[0])
        if reply_key not in self._unbilled_keys and not self._state.has_marker(marker):
            self._journal.set_marker(marker)
            reason = f"{retry.label}: {format_check_failure(retry.check, retry.reason)}"
            self._journal.append_event(Retry(attempt=retry.attempt_count, reason=reason))

    async def peek_cached_reply(self, prompt: Prompt) -> Reply | None:
        """Return the reply to `prompt` from the cache or a resume record, without journalling it.

        Returns None if there is none, or if `prompt.is_repeat`, which requires a different reply.
        """
        if prompt.is_repeat:
            return None
        stored_reply = await self._cache.read_reply(prompt, deletes_with_job=False)
        if not stored_reply and (record_key := self._cache.derive_record_key(prompt)):
            record = await self._cache.read_resume_record(record_key)
            stored_reply = record.reply if record else None
        return _REPLY_ADAPTER.validate_json(stored_reply) if stored_reply else None

    def _derive_reply_key(self, prompt: Prompt) -> str:
        """Return the journal's key for `prompt`, which does not depend on the prompt's wording."""
        return hash_parts(prompt.label, prompt.key_material, *self._request_key_parts)

    async def _load_progress(
        self, prompt: Prompt, reply_key: str, record_key: str | None
    ) -> ResumeRecord:
        """Return the prompt's attempts, reply and length error from the job's state.

        If the state has no reply, a resume record with at least as many attempts takes precedence.

        The reply is removed from the in-memory state. `record_key` is None if the prompt has no
        record.
        """
        stored_attempts = self._state.get_failed_attempts(reply_key)
        attempts = stored_attempts or FailedAttempts(prompt.attempt_count)
        stored_reply = self._state.pop_reply(reply_key)
        record = await self._cache.read_resume_record(record_key) if record_key else None
        if record and not stored_reply and record.attempts.attempt_count >= attempts.attempt_count:
            return record
        return ResumeRecord(attempts, stored_reply, self._state.get_length_error(reply_key))

    def _has_remaining_attempt(self, prompt: Prompt, attempts: FailedAttempts) -> bool:
        """Return whether `max_attempts` and `prompt.is_single_attempt` allow another attempt."""
        if attempts.attempt_count >= self.max_attempts:
            return False
        has_failed = bool(attempts.reason)
        is_recoverable = attempts.error_code in prompt.recoverable_error_codes
        return not (prompt.is_single_attempt and has_failed and is_recoverable)

    def _record_rejection(
        self,
        prompt: Prompt,
        reply_key: str,
        attempts: FailedAttempts,
        rejection: ReplyRejectedError,
    ) -> FailedAttempts:
        """Journal one more failed attempt, and return the updated `attempts`.

        The stored reply is discarded. If `max_attempts` is not reached, a `retry` event is stored
        too.
        """
        self._unbilled_keys.discard(reply_key)
        attempts = add_failed_attempt(attempts, rejection)
        self._journal.reject_reply(reply_key, attempts)
        if attempts.attempt_count < self.max_attempts:
            reason = f"{prompt.label}: {rejection}"
            self._journal.append_event(Retry(attempt=attempts.attempt_count, reason=reason))
        return attempts

    async def _record_length_error(
        self, reply_key: str, record_key: str | None, attempts: FailedAttempts, error: TooLongError
    ) -> None:
        """Store `error`, so that a resumed job does not send the prompt again."""
        self._journal.save_length_error(reply_key, error)
        if record_key:
            record = ResumeRecord(attempts, length_error=(error.code, str(error)))
            await self._cache.save_resume_record(record_key, record)


def _get_request_key_parts(job_request: Request) -> list[str]:
    """Return the values of `job_request` that every reply key includes."""
    if not isinstance(job_request, EditRequest):
        return []  # `AgentHost` adds these values, and only to the prompts of an agent's edits.
    # Redis compares guides before a retry inherits replies, but cannot read a pipeline's guide.
    guide_parts = [job_request.guide or ""] if job_request.pipeline else []
    return [*guide_parts, *job_request.get_output_key_parts()]


def _create_final_error(
    prompt: Prompt, last_rejection: ReplyRejectedError, attempt_count: int
) -> PromptError:
    """Return the error for a prompt that has no remaining attempt."""
    return PromptError(
        last_rejection.code,
        prompt.label,
        f"{last_rejection.reason} (attempts: {attempt_count})",
        check=last_rejection.check,
        attempt_count=attempt_count,
    )
