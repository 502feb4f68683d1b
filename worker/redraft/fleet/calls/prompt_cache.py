"""Reads and writes the replies and attempts that jobs share for prompts with the same content.

A fallback is the model that replaces the configured model during an outage. The `escalate` model,
which makes a prompt's last retry, is not a fallback.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

from pydantic_core import to_json

from redraft.config.models import ModelConfig
from redraft.fleet.calls.hashing import hash_parts
from redraft.fleet.calls.resume_records import ResumeRecord, ResumeRecordStore
from redraft.model import Prompt, Reply
from redraft.protocol.requests import EditRequest, Request
from redraft.store.journal.cache import ReplyCache


class PromptCache:
    """One job's access to the reply cache and the resume records.

    A resume record stores the attempts at one prompt, so that another job with the same prompt can
    continue after them. A prompt is cached, and has a record, only if the job's `cache` field or
    `Prompt.cache_policy` enables caching. `pause_clock` excludes the I/O from the job's timeout.
    """

    def __init__(
        self,
        job_request: Request,
        reply_cache: ReplyCache,
        resume_records: ResumeRecordStore | None,
        get_model_config: Callable[[Prompt], ModelConfig],
        pause_clock: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._job_request = job_request
        self._reply_cache = reply_cache
        self._resume_records = resume_records
        self._get_model_config = get_model_config
        self._pause_clock = pause_clock
        self._caches_every_prompt = isinstance(job_request, EditRequest) and job_request.cache

    async def read_reply(self, prompt: Prompt, *, deletes_with_job: bool = True) -> str | None:
        """Return the cached reply as JSON, or None.

        With `deletes_with_job`, deleting this job also deletes the cached reply, unless
        `prompt.cache_policy` is "fleet".
        """
        if not self._is_cacheable(prompt):
            return None
        contains_user_text = deletes_with_job and prompt.cache_policy != "fleet"
        with self._pause_clock():
            return await self._reply_cache.get(
                self._derive_key(prompt), contains_user_text=contains_user_text
            )

    def save_reply(self, prompt: Prompt, reply: Reply) -> None:
        """Cache `reply` if `prompt` is cacheable, unless a fallback model wrote `reply`."""
        if self._is_cacheable(prompt) and not self.is_from_fallback(prompt, reply):
            contains_user_text = prompt.cache_policy != "fleet"
            self._reply_cache.put(
                self._derive_key(prompt), to_json(reply), contains_user_text=contains_user_text
            )

    def is_from_fallback(self, prompt: Prompt, reply: Reply) -> bool:
        """Return whether a fallback wrote `reply`, which must not be reused after the outage."""
        config = self._get_model_config(prompt)
        return not {config.name, config.escalate}.issuperset(reply.models)

    def derive_record_key(self, prompt: Prompt) -> str | None:
        """Return the key of the prompt's resume record, or None if it has no record.

        A job can send the same messages several times, so the key also includes `attempt_count`,
        `is_repeat` and `is_splittable`.
        """
        if not (self._resume_records and self._is_cacheable(prompt)):
            return None
        variant = f"{prompt.attempt_count} {prompt.is_repeat} {prompt.is_splittable}"
        return hash_parts("receipt", self._derive_key(prompt), variant)

    async def read_resume_record(self, record_key: str) -> ResumeRecord | None:
        """Return the attempts that any job stored under `record_key`, or None."""
        assert self._resume_records
        with self._pause_clock():
            return await self._resume_records.read_record(record_key)

    async def save_resume_record(self, record_key: str, record: ResumeRecord) -> None:
        """Store `record`, so that another job can continue after its attempts."""
        assert self._resume_records
        with self._pause_clock():
            await self._resume_records.save_record(record_key, record)

    def _is_cacheable(self, prompt: Prompt) -> bool:
        """Return whether the job enables the cache, or all jobs cache `prompt` ("fleet")."""
        return self._caches_every_prompt or prompt.cache_policy == "fleet"

    def _derive_key(self, prompt: Prompt) -> str:
        """Hash the model, its sampling options and the messages without `context_prefix`."""
        *leading_contents, last_content = (message.content for message in prompt.messages)
        model_identity = self._get_model_config(prompt).cache_identity
        return hash_parts(
            f"{model_identity} {self._job_request.temperature}",
            *leading_contents,
            last_content.removeprefix(prompt.context_prefix),
            *self._job_request.get_cache_key_parts(),
        )
