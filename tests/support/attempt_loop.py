"""The worker's real attempt loop, with an in-memory journal in place of Redis."""

from contextlib import nullcontext

from redraft.config.models import ModelConfig
from redraft.fleet.calls.prompt_cache import PromptCache
from redraft.fleet.calls.retries import RetryingModel
from redraft.protocol.errors import JobError
from redraft.protocol.requests import FoldRequest
from redraft.store.journal.state import JobState

MODEL_CONFIG = ModelConfig("scripted", "scripted", base_url="")


class MemoryJournal:
    """An `AttemptJournal` whose attributes store the attempt loop's writes, by key."""

    def __init__(self):
        self.replies, self.failed_attempts, self.length_errors = {}, {}, {}
        self.markers, self.events = set(), []

    def save_reply(self, key, reply, *, is_paid_by_retry=False):
        self.replies[key] = reply

    def reject_reply(self, key, attempts):
        self.replies.pop(key, None)
        self.failed_attempts[key] = attempts

    def save_length_error(self, key, error):
        self.length_errors[key] = error

    def set_marker(self, marker):
        self.markers.add(marker)

    def append_event(self, event):
        self.events.append(event)


class EmptyReplyCache:
    """A `ReplyCache` that keeps nothing, so that every prompt reaches the fetcher."""

    async def get(self, key, *, contains_user_text):
        return None

    def put(self, key, reply, *, contains_user_text):
        pass


class InMemoryRetryingModel(RetryingModel):
    """A `RetryingModel` that is its own `ReplyFetcher`. A subclass defines `fetch_reply`."""

    def __init__(self, max_attempts=3):
        self.journal = MemoryJournal()
        request = FoldRequest(text="unused", steps=["proofread"], max_attempts=max_attempts)
        cache = PromptCache(request, EmptyReplyCache(), None, lambda _: MODEL_CONFIG, nullcontext)
        super().__init__(request, self, self.journal, JobState(), cache)

    async def fail_prompt(self, prompt, error):
        """Raise an unrecoverable error as a plain `JobError`, which ends the job in a worker."""
        if error.code in prompt.recoverable_error_codes:
            raise error
        raise JobError(error.code, str(error))
