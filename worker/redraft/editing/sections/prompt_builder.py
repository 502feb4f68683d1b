"""Builds the prompt for one section: masks spans, and adds hints from rules and retries.

A section is the part of a text that one call edits, and the passage is its text in the prompt. A
span is a range that is not prose, such as code or a tag, and masking replaces it with a
placeholder. A rejected finding is a problem that a check reported in an earlier reply.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.checks.base import Finding
from redraft.editing.sections.context import EditContext
from redraft.editing.sections.masking import (
    MIN_MASKED_BLOCK_CHARS,
    MIN_MASKED_INLINE_CHARS,
    MaskedText,
)
from redraft.editing.sections.section import Section
from redraft.editing.sections.splitter import is_likely_splittable
from redraft.editing.steps.messages import (
    DELETE_PASSAGE_HINT,
    PLACEHOLDER_ORDER_HINT,
    build_edit_messages,
    format_context_line,
    format_keep_hint,
)
from redraft.editing.steps.step_policy import StepPolicy
from redraft.formats.markup.document import find_spans
from redraft.formats.markup.message_syntax import has_sequential_arguments
from redraft.formats.markup.spans import Span, SpanCollector
from redraft.model import Prompt, PromptHints
from redraft.protocol.errors import ErrorCode
from redraft.text.words import LETTER

SECTION_ERROR_CODES: tuple[ErrorCode, ...] = ("check_failed", "too_long", "refused")
"""The errors that leave one section unedited, and do not fail the job."""
MAX_PRECEDING_TEXT_CHARS = 160
"""The length of the previous section or subtitle cue that a prompt quotes as context."""

_MIN_MASKED_SPAN_CHARS = 3


class SectionRequest(NamedTuple):
    """The `prompt` for a `section`, with the `passage` that is needed to parse the reply."""

    section: Section
    passage: MaskedText
    """The text of `section` as it appears in `prompt`."""
    prompt: Prompt

    def with_prompt(self, prompt: Prompt) -> SectionRequest:
        return SectionRequest(self.section, self.passage, prompt)


async def build_section_request(
    context: EditContext,
    section: Section,
    label: str,
    preceding_text: str = "",
    rejected_findings: Sequence[Finding] = (),
) -> SectionRequest:
    """Return the request for `section`. `rejected_findings` are from its earlier attempts.

    The prompt quotes `preceding_text`, if it is not empty, as context that is not to be edited.
    """
    passage = await _mask_passage(context, section, rejected_findings)
    build_prompt = partial(
        _build_prompt, context, section, passage, label, preceding_text, rejected_findings
    )
    return SectionRequest(section, passage, await run_cpu_bound(len(section.text), build_prompt))


def is_deletable(section: Section) -> bool:
    """Return whether `section` has only markup, so that "remove the code" could leave it empty."""
    return section.has_markup and not LETTER.search(section.document.prose, *section.range)


async def _mask_passage(
    context: EditContext, section: Section, rejected_findings: Sequence[Finding]
) -> MaskedText:
    """Return the text of `section` with placeholders for its large spans.

    If `rejected_findings` show that the model changed a span, small spans are masked too.

    If they show that it changed one of `context.keep_terms`, those terms are masked as well.
    """
    text, document = section.text, section.document
    masks_small_spans = any(finding.check.masks_spans_on_retry for finding in rejected_findings)
    span_lengths = (span.end - span.start for span in document.get_spans_in_range(*section.range))
    min_masked_chars = MIN_MASKED_BLOCK_CHARS if section.has_markup else MIN_MASKED_INLINE_CHARS
    if not masks_small_spans and max(span_lengths, default=0) < min_masked_chars:
        return MaskedText(text, ())

    def mask_spans() -> MaskedText:
        masked_spans = SpanCollector(text)
        for span in find_spans(text, document.format, is_fragment=True):
            if _should_mask_span(span, context.policy, masks_small_spans=masks_small_spans):
                masked_spans.add(span)
        if any(finding.check.masks_keep_terms_on_retry for finding in rejected_findings):
            for term in context.keep_terms:
                for match in re.finditer(re.escape(term), text):
                    masked_spans.add(Span("syntax", *match.span()))
        return MaskedText(text, masked_spans.get_sorted_spans())

    return await run_cpu_bound(len(text), mask_spans)


def _should_mask_span(span: Span, policy: StepPolicy, *, masks_small_spans: bool) -> bool:
    """Return whether to mask `span`. `masks_small_spans` is true after a reply changed a span."""
    length = span.end - span.start
    conveys_structure = span.kind == "layout" or span.pair_name in ("choice", "branch")
    if conveys_structure or length < _MIN_MASKED_SPAN_CHARS:
        return False
    if span.kind != "syntax" and policy.may_change_spans(span.kind):
        return length > MIN_MASKED_INLINE_CHARS and not span.ends_segment
    if masks_small_spans and not policy.may_target_span(span):
        return True
    return length >= (MIN_MASKED_BLOCK_CHARS if span.ends_segment else MIN_MASKED_INLINE_CHARS)


def _build_prompt(
    context: EditContext,
    section: Section,
    passage: MaskedText,
    label: str,
    preceding_text: str,
    rejected_findings: Sequence[Finding],
) -> Prompt:
    """Assemble the messages for `passage`, the key of its reply, and its retry options."""
    policy, spec = context.policy, context.policy.spec
    leading_rule_lines, rule_hints = (
        context.rules.build_prompt_lines(section, rejected_findings) if context.rules else ([], [])
    )
    hints = [
        *_list_retry_hints(policy, rejected_findings),
        *rule_hints,
        *_list_passage_hints(context, section, passage),
    ]
    context_line = format_context_line(preceding_text)
    preamble = context_line + context.preface + "".join(f"{line}\n" for line in leading_rule_lines)
    build_messages = partial(
        build_edit_messages, spec, passage.text, context.guide, preamble, hints
    )
    messages, cached_prefix_length = build_messages()
    build_changes_messages = None
    needs_full_reply = rejected_findings or section.has_markup or policy.is_known_whole_text
    if policy.expects_few_changes and not needs_full_reply:
        build_changes_messages = partial(build_messages, changes_only=True)
    # A resumed job must compute the same key, whichever permissions it has classified so far.
    declared_tokens = policy.estimate_declared_output_tokens(passage.text)
    return Prompt(
        label,
        f"{spec.instruction}\0{declared_tokens}\0{context.preface}{passage.text}",
        messages,
        policy.estimate_output_tokens(passage.text),
        model=spec.model,
        hints=PromptHints(
            instruction=spec.instruction,
            cached_prefix_length=cached_prefix_length,
            is_routine=spec.is_preset,
            may_omit_examples=policy.expects_few_changes,
            build_changes_messages=build_changes_messages,
        ),
        cache_policy="later",
        context_prefix=context_line,
        is_splittable=not policy.is_known_whole_text and is_likely_splittable(section),
        recoverable_error_codes=SECTION_ERROR_CODES,
    )


def _list_retry_hints(policy: StepPolicy, rejected_findings: Sequence[Finding]) -> list[str]:
    """Return the sorted hints of the checks that `rejected_findings` belong to.

    A hint does not mention the rejection, because a small model would reply with an apology.
    """
    hints = {
        finding.check.get_retry_hint(is_step_declared=policy.is_known_to_keep_facts)
        for finding in rejected_findings
    }
    return sorted(filter(None, hints))


def _list_passage_hints(context: EditContext, section: Section, passage: MaskedText) -> list[str]:
    """Return the hints on terms to keep, on placeholder order and on deletion that apply."""
    hints = []
    protected_terms = (*context.keep_terms, *passage.placeholders)
    if terms := [term for term in protected_terms if term in passage.text]:
        hints.append(format_keep_hint(terms))
    if context.target_language is not None and has_sequential_arguments(section.text):
        hints.append(PLACEHOLDER_ORDER_HINT)
    if is_deletable(section):
        hints.append(DELETE_PASSAGE_HINT)
    return hints
