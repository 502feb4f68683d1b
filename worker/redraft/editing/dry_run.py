"""Estimates the calls that an editing job would make, by planning it against a stub model.

The stub sends nothing. A question is a yes-or-no call in which the classifier asks what a step's
instruction permits. A rule set holds the user's rules, such as length limits.
"""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.job import create_editor
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.reviewer import Reviewer, requires_model_review
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.schedule import RuleSchedule
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.concurrency import ignore_progress
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.editing.steps.presets import build_revision_spec, get_step_spec
from redraft.editing.steps.step_spec import StepSpec
from redraft.model import AcceptedReply, ContentRetry, Prompt, PromptError, Reply, ReplyParser
from redraft.protocol.errors import JobError
from redraft.protocol.requests import EditRequest, RefineStage
from redraft.text.language import detect_language, resolve_language_code
from redraft.text.token_estimates import estimate_likely_tokens, get_relative_token_count

CacheLookup = Callable[[Prompt], Awaitable[Reply | None]]

_TYPICAL_FEEDBACK = "Correct the grammar of the second sentence, and make the wording clearer."
_TYPICAL_VERDICT_TOKENS = 30


class EstimatedCall(NamedTuple):
    """A model call that the job is expected to make."""

    prompt: Prompt
    extra_input_tokens: int
    """The tokens that earlier steps will add to the real prompt. The count may be negative."""
    output_tokens: int
    """The token count of a reply that contains the whole passage, and not only the changes."""


class _StubModel:
    """Replies from the cache. On a miss, an edit fails, and a question or review gets `false`."""

    max_attempts = 1

    def __init__(self, find_cached_reply: CacheLookup) -> None:
        self.question_prompts: list[Prompt] = []
        self.review_prompts: list[Prompt] = []
        self._find_cached_reply = find_cached_reply

    async def request_reply[T](self, prompt: Prompt, parse: ReplyParser[T]) -> AcceptedReply[T]:
        reply = await self._find_cached_reply(prompt) or self._build_default_reply(prompt)
        return AcceptedReply(await parse(reply), prompt.attempt_count)

    def cache_reply(self, prompt: Prompt, reply: Reply) -> None:
        """Do nothing, because a dry run does not write to the cache."""

    def record_retry(self, prompt: Prompt, retry: ContentRetry) -> None:
        """Do nothing, because a dry run publishes no `retry` events."""

    def _build_default_reply(self, prompt: Prompt) -> Reply:
        """Record a question or review `prompt`, and return JSON with `false` or "" in each field.

        Raises `PromptError` for an edit prompt, which has no schema.
        """
        if not prompt.schema:  # The editor leaves the section unedited.
            raise PromptError(
                "check_failed", prompt.label, "not cached", attempt_count=prompt.attempt_count
            )
        is_question = prompt.cache_policy == "fleet"  # Only the classifier sets this policy.
        (self.question_prompts if is_question else self.review_prompts).append(prompt)
        values = {
            name: False if field_schema["type"] == "boolean" else ""
            for name, field_schema in prompt.schema["properties"].items()
        }
        return Reply(json.dumps(values))


class _StubPluginRunner:
    """Runs no plugin code, which may have side effects. Steps change nothing, and checks pass."""

    def __init__(self, plugins: PluginRunner) -> None:
        self.get_hint = plugins.get_hint

    async def run_step[T](
        self, name: str, text: str, label: str, accept: Callable[[str], Awaitable[T]]
    ) -> T:
        return await accept(text)

    async def run_check(self, name: str, source: str, edited: str) -> list[RuleViolation]:
        return []


class CallEstimator:
    """Plans each step on the latest text that cached replies can produce.

    Token counts are then scaled by the typical length ratios of the steps before it.
    """

    def __init__(
        self, request: EditRequest, find_cached_reply: CacheLookup, plugins: PluginRunner
    ) -> None:
        self._request = request
        self._find_cached_reply = find_cached_reply
        self._model = _StubModel(find_cached_reply)
        self._editor = create_editor(request, self._model, ignore_progress, partial=True)
        self._schedule = RuleSchedule(request, self._editor, _StubPluginRunner(plugins))
        self._token_ratio = 1.0
        """The expected token count after the steps so far, divided by that of the input."""
        self._input_language = self._current_language = ""
        self._calls: list[EstimatedCall] = []

    async def estimate_calls(self) -> list[EstimatedCall]:
        """Return the edit, review and classifier calls that the cache cannot answer."""
        text = self._request.text
        steps, refine_stage = self._request.get_stages()
        prose = (await self._editor.parse_prose(text)).prose
        self._input_language = self._current_language = detect_language(prose, best_effort=True)
        for step_number, step in enumerate(steps, start=1):
            rule_sets = await self._schedule.get_step_rule_sets(step_number, step, text)
            if not step.use and await self._add_edit_calls(get_step_spec(step), text, rule_sets):
                with suppress(JobError):
                    text = (await self._editor.apply_step(step, text, "", rule_sets)).text
            self._editor.advance_format(step)
        if refine_stage:
            await self._add_refine_calls(refine_stage, text, follows_steps=bool(steps))
        return self._calls + [
            EstimatedCall(prompt, 0, prompt.expected_output_tokens)
            for prompt in self._model.question_prompts
        ]

    async def _add_edit_calls(
        self, spec: StepSpec, text: str, rule_sets: Sequence[RuleSet]
    ) -> bool:
        """Add the uncached calls of one step. Return whether any of its replies is cached.

        Also updates `_token_ratio` and `_current_language` to their values after the step.
        """
        input_ratio = self._token_ratio
        self._token_ratio *= spec.length_ratio
        if spec.target_language:
            language = resolve_language_code(spec.target_language)
            source_token_count = get_relative_token_count(self._current_language)
            self._token_ratio *= get_relative_token_count(language) / source_token_count
            self._current_language = language
        has_cached_reply = False
        for _, passage, prompt in await self._editor.build_first_requests(spec, text, rule_sets):
            if await self._find_cached_reply(prompt):
                has_cached_reply = True
                continue
            token_count = await self._count_tokens(passage.text)
            extra_input_tokens = round(token_count * (input_ratio - 1))
            output_tokens = round(token_count * self._token_ratio)
            self._calls.append(EstimatedCall(prompt, extra_input_tokens, output_tokens))
        return has_cached_reply

    async def _add_refine_calls(
        self, stage: RefineStage, text: str, *, follows_steps: bool
    ) -> None:
        """Add the calls of a review, of a revision of the whole text, and of a second review.

        The revision is omitted if only rules are reviewed and `text` violates none. `follows_steps`
        is whether the job applies steps before it refines.
        """
        rule_set = await self._schedule.get_result_rule_set(text)
        uses_model = requires_model_review(stage, self._editor.guide, rule_set)
        baseline = ReviewBaseline(text, self._editor.format)
        # Without rules, a violation cannot end the review before its prompts are built.
        reviewer = Reviewer(self._editor, baseline, stage, None if uses_model else rule_set)
        review = await reviewer.review_draft(text, 0)
        if uses_model or not review.approved:
            spec = build_revision_spec(_TYPICAL_FEEDBACK, stage.criteria)
            await self._add_edit_calls(spec, text, [rule_set] if rule_set else [])
        for prompt in self._model.review_prompts:
            draft_tokens = await self._count_tokens(prompt.messages[-1].content)
            added_tokens = round(draft_tokens * (self._token_ratio - 1))
            # A review that follows an edit also shows the original.
            original_tokens = draft_tokens if follows_steps else 0
            self._calls += (
                EstimatedCall(prompt, original_tokens + added_tokens, _TYPICAL_VERDICT_TOKENS),
                EstimatedCall(prompt, draft_tokens + 2 * added_tokens, _TYPICAL_VERDICT_TOKENS),
            )

    async def _count_tokens(self, text: str) -> int:
        """Estimate the token count of `text`, assuming the language of the job's input."""
        count_tokens = partial(estimate_likely_tokens, text, self._input_language)
        return await run_cpu_bound(len(text), count_tokens)
