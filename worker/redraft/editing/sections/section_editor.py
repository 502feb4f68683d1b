"""Requests the edit of a section, and makes every retry that the content of a reply calls for.

| cause | retry | suffix of the label |
|---|---|---|
| A segment fails a check. | That segment alone, with hints. | ", paragraph N" |
| The section is too long, or a content filter blocks it. | Each half. | ", half N" |
| The same, but it cannot be halved. | The section without its context. | ", whole" |
| The whole output violates a rule. | The section, with the violations. | ", round N" |
| A batch of entries is too long, or its reply loses entries. | Smaller batches. | ", part N" |

All retries of a segment count towards the same `max_attempts`, which is passed from prompt to
prompt as `attempt_count`. `Model` itself retries failed calls and replies without an edit.

A section is the consecutive segments (paragraphs, headings, cells) that one call edits. A candidate
is one attempt's edit of a segment, and a finding is a problem that a check reports in it. A
rejected finding is one that the step does not permit. It is an error if it is certain, and
otherwise ends up as a doubt, a warning in the result. An item of a batch is lost if no part of the
reply can be matched to it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from operator import attrgetter
from typing import NamedTuple, Protocol

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.replies.candidates import CandidateEdit
from redraft.editing.replies.parser import parse_edit_reply
from redraft.editing.replies.validator import ReplyValidator
from redraft.editing.rules.section_rules import SectionRules
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.concurrency import gather_or_cancel
from redraft.editing.sections.context import EditContext
from redraft.editing.sections.fallback import revert_invalid_sentences
from redraft.editing.sections.prompt_builder import (
    SECTION_ERROR_CODES,
    SectionRequest,
    build_section_request,
    is_deletable,
)
from redraft.editing.sections.results import SegmentResult, collect_model_names
from redraft.editing.sections.section import Section
from redraft.editing.sections.splitter import split_in_half
from redraft.editing.steps.messages import DELETE_PASSAGE_REPLY
from redraft.model import ContentRetry, Model, Prompt, PromptError, Reply, TooLongError
from redraft.protocol.checks import CheckName

_RETRY_BATCH_SIZE = 8
_MIN_LOST_ITEMS_FOR_BATCH_RETRY = 3
"""If a reply loses fewer items of a batch, each lost item is requested on its own."""


class SectionResult(NamedTuple):
    """The results of a section's segments, and the state that a later round continues from."""

    segments: list[SegmentResult]
    last_prompt: Prompt
    """The prompt that reached the highest `attempt_count`, with that count."""
    first_prompt: Prompt | None = None
    """The prompt that a rerun of the job starts with, or None if that is the prompt of a batch."""
    violations: Sequence[RuleViolation] = ()
    """The rule violations that the section was asked to fix."""
    has_failed_round: bool = False
    """Whether the last round produced no edit. `segments` may then be from an earlier round."""

    @property
    def has_edit(self) -> bool:
        return any(segment.error_code is None for segment in self.segments)

    @property
    def unedited_length(self) -> int:
        return sum(segment.unedited_length for segment in self.segments)


class BatchItemResult(NamedTuple):
    """What the calls for a batch produced for one of its items."""

    text: str | None
    """The unchecked edit, or None if no part of a reply certainly belongs to this item."""
    attempt_count: int
    models: tuple[str, ...] = ()


class Batch(Protocol):
    """Several short texts that are sent as one passage."""

    label: str

    def __len__(self) -> int: ...

    async def build_request(self) -> SectionRequest:
        """Return the request whose passage contains every item."""

    async def split_reply(self, reply_text: str) -> list[str | None]:
        """Return the edit of each item, or None where the match is uncertain."""

    def select_items(self, indexes: Sequence[int], label: str) -> Batch:
        """Return a batch of only the items at `indexes`."""


class SectionEditor:
    """Edits the sections of one step. A round is one pass over the sections of a text."""

    def __init__(self, model: Model, context: EditContext) -> None:
        self.context = context
        self.validator = ReplyValidator(context)
        self._model = model

    async def edit_section(
        self, section: Section, label: str, preceding_text: str
    ) -> SectionResult:
        """Edit `section` with all retries. The prompt quotes `preceding_text` as context.

        The last edits are cached as the reply to the first prompt.
        """
        request = await build_section_request(self.context, section, label, preceding_text)
        result = await self._request_edit(request)
        self._cache_segments(request.prompt, result.segments)
        return SectionResult(result.segments, result.last_prompt, request.prompt)

    async def edit_batch_item(
        self, section: Section, label: str, batch_result: BatchItemResult
    ) -> SectionResult:
        """Validate the edit that `section` got in a batch, and retry it alone if necessary.

        If the batch lost the item and no attempts are left, `section` is returned unedited.
        """
        request = await build_section_request(self.context, section, label)
        prompt = request.prompt.with_attempt_count(batch_result.attempt_count)
        if batch_result.text is not None:
            reply = Reply(batch_result.text, models=batch_result.models)
            return await self._validate_and_retry(section, prompt, reply, ())
        if self._has_attempts_left(prompt):
            return await self._request_edit(request.with_prompt(prompt))
        reason = "the model left the entry out, or merged it with other entries"
        failure = SegmentResult.from_failure(section, "check_failed", CheckName.ORDER, reason)
        return SectionResult([failure], prompt)

    def can_retry(self, result: SectionResult) -> bool:
        """Return whether the section of `result` has attempts left, and its last round an edit."""
        has_succeeded = result.has_edit and not result.has_failed_round
        return has_succeeded and self._has_attempts_left(result.last_prompt)

    def record_rule_retry(
        self, label: str, previous_result: SectionResult, violation: RuleViolation
    ) -> None:
        """Publish the `retry` event for the round that fixes `violation`."""
        prompt = previous_result.last_prompt
        retry = ContentRetry(label, violation.check, violation.reason, prompt.attempt_count)
        self._model.record_retry(prompt, retry)

    async def fix_violations(
        self,
        section: Section,
        label: str,
        preceding_text: str,
        violations: Sequence[RuleViolation],
        previous_result: SectionResult | None,
    ) -> SectionResult:
        """Edit `section` with `violations` in the prompt.

        If that leaves more text unedited than `previous_result`, the previous segments are kept.

        `previous_result` is None if the section was not edited before. Otherwise its violations are
        in the prompt too, and its attempt count continues. The result is cached as the reply to the
        first prompt, unless a plugin check caused the retry.
        """
        # Each round starts from the source, so the violations of earlier rounds could recur.
        violations = [*previous_result.violations, *violations] if previous_result else violations
        rules = self.context.rules.with_violations(violations)
        editor = self.with_rules(rules)
        request = await build_section_request(editor.context, section, label, preceding_text)
        prompt = request.prompt
        if previous_result:
            attempt_count = previous_result.last_prompt.attempt_count
            prompt = replace(prompt, attempt_count=attempt_count, is_repeat=True)
        result = await editor._request_edit(request.with_prompt(prompt))  # noqa: SLF001
        segments = result.segments
        if previous_result and result.unedited_length > previous_result.unedited_length:
            segments = previous_result.segments
        first_prompt = previous_result.first_prompt if previous_result else prompt
        # A job without this plugin check sends the same first prompt. It must not get a cached
        # reply that was revised to satisfy the check.
        if first_prompt and not (previous_result and rules.has_plugin_violation):
            self._cache_segments(first_prompt, segments)
        return SectionResult(
            segments,
            result.last_prompt,
            first_prompt,
            violations,
            has_failed_round=not result.has_edit,
        )

    def with_rules(self, rules: SectionRules) -> SectionEditor:
        return SectionEditor(self._model, self.context._replace(rules=rules))

    async def _request_edit(
        self, request: SectionRequest, earlier_candidates: Sequence[CandidateEdit] = ()
    ) -> SectionResult:
        """Send `request`, and then any retries. `earlier_candidates` are of the same segment.

        After a recoverable error, the best of `earlier_candidates` is returned if there are any,
        and otherwise the section is resent in halves or left unedited.
        """
        section, passage, prompt = request
        try:
            reply, attempt_count = await self._model.request_reply(
                prompt, partial(parse_edit_reply, passage)
            )
        except PromptError as error:
            if not _is_recoverable(error):
                raise
            prompt = prompt.with_attempt_count(error.attempt_count)
            if earlier_candidates:
                return SectionResult([await self._select_best(earlier_candidates)], prompt)
            return await self._recover_from_error(section, prompt, error)
        prompt = prompt.with_attempt_count(attempt_count)
        if reply.text == DELETE_PASSAGE_REPLY and is_deletable(section):
            deletion = SegmentResult(section, "", reply.text, models=reply.models)
            return SectionResult([deletion], prompt)
        return await self._validate_and_retry(section, prompt, reply, earlier_candidates)

    async def _validate_and_retry(
        self,
        section: Section,
        prompt: Prompt,
        reply: Reply,
        earlier_candidates: Sequence[CandidateEdit],
    ) -> SectionResult:
        """Validate `reply`, and retry each of its segments that has a rejected finding."""
        candidates = await self.validator.validate_edit(section, reply.text)
        for candidate in candidates:
            candidate.models = reply.models
        if any(candidate.rejected_findings for candidate in candidates):
            results = await gather_or_cancel(
                self._retry_segment(
                    f"{prompt.label}, paragraph {number}" if len(candidates) > 1 else prompt.label,
                    prompt,
                    [*earlier_candidates, candidate],
                )
                for number, candidate in enumerate(candidates, start=1)
            )
            return _merge_results(prompt, results)
        # A retry that passes the checks may exceed a length limit that an earlier edit met.
        is_segment_retry = bool(earlier_candidates) and len(candidates) == 1
        if is_segment_retry and await self._measure_excess(section, candidates[0].text):
            best_segment = await self._select_best([*earlier_candidates, *candidates])
            return SectionResult([best_segment], prompt)
        return SectionResult(list(map(SegmentResult.from_candidate, candidates)), prompt)

    async def _retry_segment(
        self, label: str, previous_prompt: Prompt, candidates: Sequence[CandidateEdit]
    ) -> SectionResult:
        """Accept the last of a segment's `candidates`, request another, or select the best."""
        latest_candidate = candidates[-1]
        if not latest_candidate.rejected_findings:
            return SectionResult([SegmentResult.from_candidate(latest_candidate)], previous_prompt)
        # An uncertain finding gets one retry. An error gets all remaining attempts.
        has_usable_edit = any(not candidate.errors for candidate in candidates)
        was_doubt_retried = has_usable_edit and len(candidates) > 1
        if was_doubt_retried or not self._has_attempts_left(previous_prompt):
            return SectionResult([await self._select_best(candidates)], previous_prompt)
        first_finding = (latest_candidate.errors or latest_candidate.rejected_findings)[0]
        attempt_count = previous_prompt.attempt_count
        retry = ContentRetry(label, first_finding.check.name, first_finding.reason, attempt_count)
        self._model.record_retry(previous_prompt, retry)
        findings = [finding for candidate in candidates for finding in candidate.rejected_findings]
        request = await build_section_request(
            self.context, latest_candidate.section, label, "", findings
        )
        prompt = replace(
            request.prompt,
            # The label and the passage may be unchanged, so the key includes the retry's number.
            key_material=f"{request.prompt.key_material}\0{len(candidates)}",
            attempt_count=attempt_count,
            is_repeat=request.prompt.messages == previous_prompt.messages,
            is_splittable=False,
        )
        return await self._request_edit(request.with_prompt(prompt), candidates)

    async def _select_best(self, candidates: Sequence[CandidateEdit]) -> SegmentResult:
        """Return the result with the least unedited text, then excess length, then doubts.

        The invalid sentences of each candidate are reverted to their source before it is scored.
        """
        results = [
            await revert_invalid_sentences(candidate, self.validator) for candidate in candidates
        ]
        scores = [
            (
                result.unedited_length,
                await self._measure_excess(result.section, result.text),
                len(result.doubts),
            )
            for result in results
        ]
        return results[scores.index(min(scores))]

    async def _measure_excess(self, section: Section, text: str) -> float:
        """Return by how much `text` exceeds the share of the length limits that `section` has."""
        measure = partial(self.context.rules.measure_excess, section, text)
        return await run_cpu_bound(len(section.text) + len(text), measure)

    async def _recover_from_error(
        self, section: Section, prompt: Prompt, error: PromptError
    ) -> SectionResult:
        """Retry `section` in halves or without its context, or else leave it unedited."""
        subsections = []
        if error.code == "refused":
            subsections = await self._split_refused_section(section, prompt)
        elif isinstance(error, TooLongError) and prompt.is_splittable:
            subsections = await self._split_long_section(section)
        if not subsections:
            default_check = CheckName.REFUSED if error.code == "refused" else CheckName.LENGTH
            check = error.check or default_check
            failure = SegmentResult.from_failure(section, error.code, check, error.reason)
            return SectionResult([failure], prompt)
        is_halved = len(subsections) > 1

        async def edit_subsection(number: int, subsection: Section) -> SectionResult:
            """Request the edit of `subsection`, which is half `number` or the whole section."""
            label = f"{prompt.label}, half {number}" if is_halved else f"{prompt.label}, whole"
            request = await build_section_request(self.context, subsection, label)
            # A prompt that is not splittable gets a higher output limit when it is truncated.
            is_splittable = is_halved and request.prompt.is_splittable
            retry_prompt = replace(
                request.prompt, attempt_count=prompt.attempt_count, is_splittable=is_splittable
            )
            return await self._request_edit(request.with_prompt(retry_prompt))

        results = await gather_or_cancel(
            edit_subsection(number, subsection)
            for number, subsection in enumerate(subsections, start=1)
        )
        return _merge_results(prompt, results)

    async def _split_refused_section(self, section: Section, prompt: Prompt) -> list[Section]:
        """Return the sections to resend, so that only the segment a filter blocks is unedited.

        These are its halves, or `section` itself to resend it without context, or [] for no retry.
        """
        if not self._has_attempts_left(prompt):
            return []
        if len(section.segments) > 1 and not await self.context.policy.requires_whole_text():
            return split_in_half(section)
        # The filter may have blocked `context_prefix`, which quotes the previous section.
        return [section] if prompt.context_prefix else []

    async def _split_long_section(self, section: Section) -> list[Section]:
        """Return the halves of `section`, or `section` alone if it cannot be split."""
        if await self.context.policy.requires_whole_text():
            return [section]
        return await run_cpu_bound(len(section.text), partial(split_in_half, section)) or [section]

    def _has_attempts_left(self, prompt: Prompt) -> bool:
        return prompt.attempt_count < self._model.max_attempts

    def _cache_segments(self, first_prompt: Prompt, segments: Sequence[SegmentResult]) -> None:
        """Cache the last edits as the reply to `first_prompt`, so a rerun repeats no retries.

        Nothing is cached if a segment failed without any reply.
        """
        if all(segment.reply_text or not segment.error_code for segment in segments):
            text = "\n\n".join(segment.reply_text for segment in segments)
            self._model.cache_reply(first_prompt, Reply(text, models=collect_model_names(segments)))


async def request_batch(
    model: Model, batch: Batch, attempt_count: int = 0
) -> tuple[Prompt, list[BatchItemResult]]:
    """Send `batch`, and resend its lost items in smaller batches if there are many.

    Returns the first prompt, and a result for each item to pass to `edit_batch_item`.

    `attempt_count` is the number of attempts already used on these items. A batch that is too long
    is resent in halves.
    """
    _, passage, prompt = await batch.build_request()
    prompt = prompt.with_attempt_count(attempt_count)
    try:
        reply, attempt_count = await model.request_reply(prompt, partial(parse_edit_reply, passage))
    except PromptError as error:
        if not _is_recoverable(error):
            raise
        attempt_count = error.attempt_count
        results = [BatchItemResult(None, attempt_count)] * len(batch)
        if isinstance(error, TooLongError):
            return prompt, await _retry_lost_items(model, batch, results, (len(batch) + 1) // 2)
    else:
        texts = await batch.split_reply(reply.text)
        results = [BatchItemResult(text, attempt_count, reply.models) for text in texts]
    lost_count = sum(result.text is None for result in results)
    # The last attempt is reserved for sending each item on its own.
    has_spare_attempt = attempt_count + 1 < model.max_attempts
    if (
        lost_count >= _MIN_LOST_ITEMS_FOR_BATCH_RETRY
        and has_spare_attempt
        and len(batch) > _RETRY_BATCH_SIZE
    ):
        reason = f"no edit in the reply could be matched to {lost_count} of the entries"
        model.record_retry(
            prompt, ContentRetry(batch.label, CheckName.ORDER, reason, attempt_count)
        )
        results = await _retry_lost_items(model, batch, results, _RETRY_BATCH_SIZE)
    return prompt, results


async def _retry_lost_items(
    model: Model, batch: Batch, results: Sequence[BatchItemResult], batch_size: int
) -> list[BatchItemResult]:
    """Return `results`, after resending the items without a text in batches of `batch_size`.

    An item that would be alone in its batch is left for `edit_batch_item`.
    """
    lost_indexes = [index for index, result in enumerate(results) if result.text is None]
    index_groups = [
        indexes for indexes in batched(lost_indexes, batch_size, strict=False) if len(indexes) > 1
    ]
    attempt_count = results[0].attempt_count
    responses = await gather_or_cancel(
        request_batch(
            model, batch.select_items(indexes, f"{batch.label}, part {number}"), attempt_count
        )
        for number, indexes in enumerate(index_groups, start=1)
    )
    merged_results = list(results)
    for indexes, (_, retry_results) in zip(index_groups, responses, strict=True):
        for index, result in zip(indexes, retry_results, strict=True):
            merged_results[index] = result
    return merged_results


def _is_recoverable(error: PromptError) -> bool:
    """Return whether `error` affects only one section, and does not fail the job."""
    return error.code in SECTION_ERROR_CODES or isinstance(error, TooLongError)


def _merge_results(prompt: Prompt, results: Sequence[SectionResult]) -> SectionResult:
    """Concatenate the `results` of the retries that followed `prompt`."""
    prompts = (prompt, *(result.last_prompt for result in results))
    return SectionResult(
        [segment for result in results for segment in result.segments],
        max(prompts, key=attrgetter("attempt_count")),
    )
