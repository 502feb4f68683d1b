"""Validates a parsed reply: normalizes it, runs the checks, and repairs what it safely can.

Every repair is followed by another run of the checks, so a candidate's text is exactly as checked.
After that, only `ReplyValidator.finalize_edit` changes it, and not in its words or its markup.

A section is the consecutive segments (paragraphs, headings, cells) that one call edits, and a
candidate is one attempt's edit of a segment. A finding is a problem that a check reports, and its
repair is the text edits that revert it. Term rules are the user's banned words and glossary.
"""

from dataclasses import replace
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.checks.base import Finding
from redraft.editing.checks.registry import run_comparison_checks, run_output_checks
from redraft.editing.replies.candidates import CandidateEdit, split_checked_edit, split_trivial_edit
from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.editing.replies.markup_guard import MarkupGuard
from redraft.editing.replies.normalization import normalize_reply
from redraft.editing.replies.reference_labels import (
    add_labels,
    add_labels_by_paragraph,
    has_changed_brackets,
)
from redraft.editing.replies.trivial_edits import is_trivial_edit
from redraft.editing.replies.typography import restore_typography
from redraft.editing.rules.section_rules import SectionRules
from redraft.editing.sections.context import EditContext
from redraft.editing.sections.section import Section
from redraft.editing.steps.step_policy import PolicyDecision
from redraft.formats.registry import MARKDOWN
from redraft.text.language import detect_language
from redraft.text.words import Edit, apply_edits, remove_overlapping_edits

_MAX_REPAIR_ROUNDS = 3
"""A repair, such as removing a remark, can reveal another finding. What remains causes a retry."""


class ReplyValidator:
    """Turns the replies of one step into candidate edits, and candidates into the text to write."""

    def __init__(self, context: EditContext) -> None:
        self.context = context
        self._policy = context.policy

    async def validate_edit(self, section: Section, text: str) -> list[CandidateEdit]:
        """Check `text`, the edit of all of `section`, and return a candidate for each segment.

        The candidates have the repaired text. There is only one if `section` was sent with its
        markup, or if the edit must be accepted or retried as a whole. The model may be asked what
        the step's instruction permits.
        """
        if await self._can_skip_checks(section, text):
            return split_trivial_edit(section, text)
        normalize = partial(normalize_reply, section, text, self._policy)
        text = await run_cpu_bound(len(section.text) + len(text), normalize)
        comparison, decision = await self._check_and_repair(section, text)
        if len(section.texts) > 1 and await self._is_indivisible(section, comparison, decision):
            section = replace(section, has_markup=True)
        if len(section.texts) == 1:
            return [CandidateEdit(section, comparison.new.text, *decision, comparison.pairs)]
        return list(split_checked_edit(section, comparison, decision))

    def finalize_edit(self, section: Section, text: str) -> str:
        """Return the text to write for a candidate, with the source's typography and link labels.

        Call this once all of a step's sections are validated. Any of them may have a permission
        classified, and the output must not depend on which reply arrived first.
        """
        source = section.text
        if not text or text == source:
            return text
        restored_text = restore_typography(section, text, self._policy)
        if restored_text != text:
            guard = MarkupGuard(section, text, self.context.keep_terms)
            text = guard.apply_safe_changes(restored_text)
        link_labels = section.document.link_labels
        if not (link_labels and has_changed_brackets(source, text)):
            return text
        if not section.has_markup:
            return add_labels(source, text, link_labels)
        comparison = self._create_comparison(
            section, section.parsed_text, _parse_edit(section, text)
        )
        return add_labels_by_paragraph(comparison)

    async def _can_skip_checks(self, section: Section, text: str) -> bool:
        """Return whether `text` is unchanged or trivially changed, and the step accepts that."""
        rules = self.context.rules
        must_change = (
            self.context.target_language is not None or self._policy.must_remove_personal_data
        )
        if not must_change and not rules and text == section.text:
            return True
        source = await run_cpu_bound(len(section.text), lambda: section.parsed_text)
        if must_change:
            return False
        if rules:
            has_term_conflict = partial(rules.has_term_conflict, source, text)
            if await run_cpu_bound(len(text), has_term_conflict):
                return False
        is_trivial = partial(is_trivial_edit, source, text, self.context.keep_terms)
        return await run_cpu_bound(len(text), is_trivial)

    async def _check_and_repair(
        self, section: Section, text: str
    ) -> tuple[Comparison, PolicyDecision]:
        """Check `text` and repair its rejected findings, up to `_MAX_REPAIR_ROUNDS` times.

        Returns the last comparison, whose `new.text` is the repaired text, and the decision on its
        findings.
        """
        rules = await self._get_rules_for_edit(section, text)
        round_count = 0
        while True:
            run_checks = partial(self._run_checks, section, text, rules)
            comparison, findings = await run_cpu_bound(len(section.text) + len(text), run_checks)
            decision = await self._policy.decide_findings(findings)
            repairs = _select_repairs(decision.rejected)
            if not repairs or round_count == _MAX_REPAIR_ROUNDS:
                return comparison, decision
            text = apply_edits(text, repairs).strip()
            round_count += 1

    async def _get_rules_for_edit(self, section: Section, text: str) -> SectionRules:
        """Return the step's rules, with glossary terms inflected in the language of `text`."""
        rules, target_language = self.context.rules, self.context.target_language
        may_be_translated = target_language is not None or self._policy.is_known_translation
        if not (rules.term_rules and may_be_translated):
            return rules
        language = target_language or detect_language(text, best_effort=True)
        source_prose = section.parsed_text.prose
        if target_language is None and language == detect_language(source_prose, best_effort=True):
            return rules
        return await rules.with_target_language(language)

    def _run_checks(
        self, section: Section, text: str, rules: SectionRules
    ) -> tuple[Comparison, list[Finding]]:
        """Compare `text` with the source of `section`, and return the findings of all checks.

        A finding that the term rules explain is omitted, and one that another rule may have
        required is marked `is_tolerated`.
        """
        source, parsed_edit = section.parsed_text, _parse_edit(section, text)
        comparison = self._create_comparison(section, source, parsed_edit)
        findings = run_comparison_checks(comparison)
        if rules:
            if findings and (compliant_source := rules.apply_term_rules(source, parsed_edit)):
                compliant_comparison = self._create_comparison(
                    section, compliant_source, parsed_edit
                )
                findings = _discard_rule_changes(findings, compliant_comparison)
            findings = [
                replace(finding, is_tolerated=rules.is_tolerated(finding))
                for finding in (*findings, *rules.check_terms(comparison))
            ]
        return comparison, findings + run_output_checks(comparison)

    def _create_comparison(
        self, section: Section, source: ParsedText, parsed_edit: ParsedText
    ) -> Comparison:
        """Return the input of the checks, with the options of this step and of `section`."""
        document, target_language = section.document, self.context.target_language
        is_rewording = not self._policy.is_correction and target_language is None
        return Comparison(
            source,
            parsed_edit,
            target_language=target_language,
            can_join_paragraphs=section.has_markup or (section.is_verbatim and is_rewording),
            keep_terms=self.context.keep_terms,
            link_labels=document.link_labels if "[" in section.text else frozenset(),
            is_redaction=self._policy.must_remove_personal_data,
            allows_numbered_arguments=document.allows_numbered_arguments,
        )

    async def _is_indivisible(
        self, section: Section, comparison: Comparison, decision: PolicyDecision
    ) -> bool:
        """Return whether the edit must be accepted or retried as a whole, and not by segment."""
        if not section.is_verbatim:
            return False
        old_count, new_count = map(
            len, (comparison.old.paragraph_starts, comparison.new.paragraph_starts)
        )
        if old_count != new_count and self._policy.may_change_layout:
            return True
        if not decision.rejected:
            return comparison.is_restructured
        return await self._policy.requires_whole_text()


def _parse_edit(section: Section, text: str) -> ParsedText:
    """Parse `text` in the format of `section`, or as Markdown if its HTML tags were converted."""
    document = section.document
    are_tags_removed = section.has_markup and "</" in section.text and "</" not in text
    is_converted = document.format_spec.is_tag_based and are_tags_removed
    return ParsedText(text, MARKDOWN.name if is_converted else document.format)


def _discard_rule_changes(
    findings: list[Finding], compliant_comparison: Comparison
) -> list[Finding]:
    """Return `findings` without each finding that applying the term rules would cause by itself.

    `compliant_comparison` compares the edit with a source to which the term rules were applied.
    """
    remaining_keys = {
        (finding.check.name, finding.pair.paragraph_index)
        for finding in run_comparison_checks(compliant_comparison)
    }
    return [
        finding
        for finding in findings
        if (finding.check.name, finding.pair.paragraph_index) in remaining_keys
        or not finding.check.is_excusable_by_rules
    ]


def _select_repairs(findings: list[Finding]) -> list[Edit]:
    """Return the non-overlapping repairs to apply before the checks run again.

    If any repair's check has a positive `repair_priority`, only those of the highest are selected.
    Otherwise all are, except in sentences that have a certain finding without a repair.
    """
    repairable_findings = [finding for finding in findings if finding.repair]
    if priority := max(
        (finding.check.repair_priority for finding in repairable_findings), default=0
    ):
        selected_findings = [
            finding for finding in repairable_findings if finding.check.repair_priority == priority
        ]
    else:
        # A sentence with an irreparable error is unreliable, so its other errors are not repaired.
        unreliable_pair_ids = {
            id(finding.pair) for finding in findings if finding.is_certain and not finding.repair
        }
        selected_findings = [
            finding
            for finding in repairable_findings
            if id(finding.pair) not in unreliable_pair_ids
        ]
    edits = {edit for finding in selected_findings for edit in finding.repair}
    return remove_overlapping_edits(sorted(edits))
