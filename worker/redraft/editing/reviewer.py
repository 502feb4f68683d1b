"""Reviews a draft against its baseline, and has the editor revise the rejected passages.

The baseline is the earlier text that a review shows as the original. A passage is the part of a
draft that one model call reviews. Rules, such as length limits, are checked without the model.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.editor import Editor, ReviewCriteria, ReviewPassage, RevisionRequest
from redraft.editing.output.notices import create_notice, get_excerpt
from redraft.editing.output.step_output import StepOutput
from redraft.editing.replies.json_replies import build_strict_schema, parse_json_reply
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.violations import RuleViolation, select_certain_violations
from redraft.editing.sections.concurrency import map_sections
from redraft.editing.sections.masking import MIN_MASKED_BLOCK_CHARS, MaskedText
from redraft.editing.steps.messages import build_review_messages
from redraft.editing.steps.presets import build_revision_spec, build_rule_repair_spec, get_step_spec
from redraft.editing.steps.step_spec import StepSpec
from redraft.formats.markup.document import find_spans
from redraft.model import Prompt, PromptError, PromptHints, Reply, TooLongError
from redraft.protocol.events import Review
from redraft.protocol.requests import RefineStage
from redraft.runtime.tracing import start_span

_DEFAULT_CRITERIA = "correct grammar and spelling, clear wording"
_EXPECTED_OUTPUT_TOKENS = 200
_MAX_FEEDBACK_CHARS = 4000
_MAX_REPORTED_VIOLATIONS = 50


class Verdict(BaseModel):  # The JSON reply to a review prompt.
    feedback: str = ""  # This field is first, so that a model gives its reasons before it decides.
    approved: bool


def requires_model_review(stage: RefineStage, guide: str | None, rule_set: RuleSet | None) -> bool:
    """Return False if rules are the only requirement, because checking a rule needs no model."""
    return bool(stage.criteria or stage.model or guide or not rule_set)


class Reviewer:
    """Reviews and revises the drafts of one job. A resumed job rebuilds it from stored replies."""

    def __init__(
        self, editor: Editor, baseline: ReviewBaseline, stage: RefineStage, rule_set: RuleSet | None
    ) -> None:
        self._editor = editor
        self._baseline = baseline
        self._stage = stage
        self._criteria = ReviewCriteria(
            editor.create_policy(self._build_revision_spec("")),
            [replace(rule_set, enforcement="prompt")] if rule_set else [],
        )
        self._requires_model_review = requires_model_review(stage, editor.guide, rule_set)
        self._verdicts_by_text: dict[str, Verdict] = {}
        """The verdicts on passages, so that an unchanged passage is not reviewed again."""

    async def review_draft(self, draft: str, revision_number: int) -> Review:
        """Review `draft` against the rules and then, if it violates none, with the model.

        The draft is approved only if every passage is. The model is skipped if rules are the only
        requirement.
        """
        with start_span("review", n=revision_number):
            violations = await self._find_violations(draft)
            if violations or not self._requires_model_review:
                feedback = "\n".join(map(_format_violation, violations[:_MAX_REPORTED_VIOLATIONS]))
                return Review(n=revision_number, approved=not violations, feedback=feedback)
            passages = await self._editor.split_for_review(draft, self._baseline, self._criteria)
            verdicts = await self._review_passages(passages, revision_number)
        rejections = [
            f"Section {number}: {verdict.feedback}"
            for number, verdict in enumerate(verdicts, start=1)
            if not verdict.approved
        ]
        feedback = verdicts[0].feedback if len(verdicts) == 1 else "\n".join(rejections)
        return Review(n=revision_number, approved=not rejections, feedback=feedback)

    async def revise_draft(
        self, drafts: Sequence[str], review: Review, revision_number: int, *, is_at_max_depth: bool
    ) -> StepOutput:
        """Revise the last of `drafts`: its rule violations if it has any, or else for `review`.

        `is_at_max_depth` is whether this is the last revision allowed. If it is, or if it repeats
        one of `drafts`, a revision that violates a rule is replaced by the latest compliant draft,
        if any.
        """

        def is_final_text(text: str) -> bool:
            return is_at_max_depth or text in drafts

        draft = drafts[-1]
        request = RevisionRequest(
            draft, f"revision {revision_number}", self._criteria, is_final_text
        )
        with start_span("revision", n=revision_number):
            repair_spec = build_rule_repair_spec(self._stage.criteria)
            output = await self._editor.revise_violations(request, repair_spec)
            if output is None:
                specs = await self._build_passage_specs(draft, review)
                output = await self._editor.revise_passages(request, specs)
            if is_final_text(output.text):
                return await self._revert_if_noncompliant(output, drafts)
            return output

    async def _find_violations(self, text: str) -> list[RuleViolation]:
        """Return the violations of the stage's rules by `text`, omitting uncertain ones."""
        violations = await self._editor.find_violations(self._criteria.rule_sets, text)
        return select_certain_violations(violations)

    async def _revert_if_noncompliant(
        self, output: StepOutput, drafts: Sequence[str]
    ) -> StepOutput:
        """Return `output`, or the latest compliant one of `drafts` if `output` violates a rule.

        A reverted output has a notice that says why. If no draft is compliant, `output` is
        returned.
        """
        if violations := await self._find_violations(output.text):
            for draft in reversed(drafts):
                if not await self._find_violations(draft):
                    reason = f"a revision was reverted, because {violations[0].reason}"
                    notice = create_notice(get_excerpt(draft), violations[0].check, reason)
                    return StepOutput(draft, unedited=[notice])
        return output

    async def _build_passage_specs(self, draft: str, review: Review) -> list[tuple[int, StepSpec]]:
        """Return the index of each passage that `review` rejected, with the spec to revise it.

        With several passages, those without a cached verdict, as in a resumed job, are reviewed
        again.
        """
        passages = await self._editor.split_for_review(draft, self._baseline, self._criteria)
        if len(passages) == 1:
            return [(0, self._build_revision_spec(review.feedback))]
        verdicts = await self._review_passages(passages, review.n)
        return [
            (index, self._build_revision_spec(verdict.feedback))
            for index, verdict in enumerate(verdicts)
            if not verdict.approved
        ]

    def _build_revision_spec(self, feedback: str) -> StepSpec:
        """Return the spec that applies `feedback`, truncated, or the criteria if it is empty."""
        criteria = self._stage.criteria
        feedback = feedback[:_MAX_FEEDBACK_CHARS] or criteria or _DEFAULT_CRITERIA
        return build_revision_spec(feedback, criteria)

    async def _review_passages(
        self, passages: Sequence[ReviewPassage], revision_number: int
    ) -> list[Verdict]:
        """Return a verdict for each of `passages`. With several, known verdicts are reused."""
        label = f"review {revision_number}"
        if len(passages) == 1:
            return [await self._request_verdict(passages[0], label)]
        distinct_passages = {passage.draft: passage for passage in passages}.values()
        pending_passages = [
            passage for passage in distinct_passages if passage.draft not in self._verdicts_by_text
        ]

        async def review_passage(index: int, _label: str) -> None:
            # The label has no numbers, so a resumed job finds the reply from an earlier review.
            passage = pending_passages[index]
            verdict = await self._request_verdict(passage, "review of a section")
            self._verdicts_by_text[passage.draft] = verdict

        await map_sections(label, len(pending_passages), review_passage, self._editor.on_progress)
        return [self._verdicts_by_text[passage.draft] for passage in passages]

    async def _request_verdict(self, passage: ReviewPassage, label: str) -> Verdict:
        """Request the model's verdict on whether `passage.draft` meets the criteria.

        If the prompt is too long and steps changed the text, it is resent without the original.
        With the editor's `partial`, a refusal becomes a rejection without feedback, and not an
        error.
        """
        draft, original_text = [
            await run_cpu_bound(len(text), partial(self._mask_large_spans, text))
            for text in passage
        ]
        criteria = self._stage.criteria or _DEFAULT_CRITERIA
        instructions = [
            get_step_spec(step).instruction or step.use or "" for step in self._baseline.steps
        ]
        messages, cached_prefix_length = build_review_messages(
            original_text, draft, criteria, self._editor.guide, instructions
        )
        prompt = Prompt(
            label,
            f"{criteria}\0{draft}",
            messages,
            _EXPECTED_OUTPUT_TOKENS,
            schema=build_strict_schema(Verdict),
            model=self._stage.model,
            hints=PromptHints(cached_prefix_length=cached_prefix_length),
            recoverable_error_codes=("refused",) if self._editor.partial else (),
        )
        try:
            return (await self._editor.model.request_reply(prompt, _parse_verdict)).value
        except TooLongError:
            if not instructions or original_text == draft:
                raise
            # The original of a summary, for example, may not fit the reviewing model.
            return await self._request_verdict(ReviewPassage(draft, draft), f"{label}, alone")
        except PromptError as error:
            if error.code != "refused":
                raise
            # The revision that follows lists the refused segment as unedited.
            return Verdict(approved=False, feedback="")

    def _mask_large_spans(self, text: str) -> str:
        """Return `text`, stripped, with a placeholder for each large non-prose range, like code."""
        large_spans = (
            span
            for span in find_spans(text, self._editor.format)
            if span.end - span.start >= MIN_MASKED_BLOCK_CHARS and span.kind != "layout"
        )
        return MaskedText(text, large_spans).text.strip()


def _format_violation(violation: RuleViolation) -> str:
    return f"{violation.location}: {violation.reason}" if violation.location else violation.reason


async def _parse_verdict(reply: Reply) -> Verdict:
    return parse_json_reply(Verdict, reply)
