"""Runs one step over the sections of a document, and stores their results between rounds.

A step is one editing instruction. A section is the consecutive segments (paragraphs, headings,
cells) that one model call edits. A rule is a user's requirement, such as a length limit.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.concurrency import ProgressCallback, ignore_progress, map_sections
from redraft.editing.sections.prompt_builder import (
    MAX_PRECEDING_TEXT_CHARS,
    SectionRequest,
    build_section_request,
)
from redraft.editing.sections.results import SegmentResult
from redraft.editing.sections.section import Section
from redraft.editing.sections.section_editor import BatchItemResult, SectionEditor, SectionResult
from redraft.protocol.checks import CheckName


class StepExecution:
    """One step on one document.

    `edit_sections` runs a first round on every section. `fix_violations` runs a first or later
    round on the sections that violate a rule.
    """

    def __init__(
        self,
        section_editor: SectionEditor,
        sections: list[Section],
        label: str,
        on_progress: ProgressCallback,
    ) -> None:
        self.context = section_editor.context
        self.sections = sections
        self._section_editor = section_editor
        self._label = label
        self._on_progress = on_progress
        self._results_by_index: dict[int, SectionResult] = {}
        self._round_count = 0

    @property
    def segment_results(self) -> list[SegmentResult]:
        """The latest results of the sections that were edited, in document order."""
        results = self._results_by_index
        return [segment for index in sorted(results) for segment in results[index].segments]

    async def build_first_requests(self) -> list[SectionRequest]:
        """Return the requests that `edit_sections` would start with, without sending them."""

        async def build_request(index: int, label: str) -> SectionRequest:
            preceding_text = self._get_preceding_text(index)
            return await build_section_request(
                self.context, self.sections[index], label, preceding_text
            )

        return await map_sections(self._label, len(self.sections), build_request, ignore_progress)

    async def edit_sections(self) -> None:
        """Run the first round, which edits every section."""

        async def edit_section(index: int, label: str) -> None:
            self._results_by_index[index] = await self._section_editor.edit_section(
                self.sections[index], label, self._get_preceding_text(index)
            )

        self._round_count += 1
        await map_sections(self._label, len(self.sections), edit_section, self._on_progress)

    async def edit_from_batch(self, batch_result: BatchItemResult) -> None:
        """Run the first round for a text with one section, which was already sent in a batch."""
        (section,) = self.sections
        self._round_count += 1
        self._results_by_index[0] = await self._section_editor.edit_batch_item(
            section, self._label, batch_result
        )

    async def fix_violations(self, violations: Sequence[RuleViolation]) -> bool:
        """Run a round for the sections that cause `violations`. Return whether any was sent.

        A section is skipped if it has no attempts left or its last round failed. If the first
        section to send already has a result, the round is a retry: it publishes a `retry` event,
        and lowers the exceeded length limits for this and later rounds.
        """
        char_count = sum(len(section.text) for section in self.sections)
        violations_by_index = await run_cpu_bound(
            char_count, partial(self._assign_violations, violations)
        )
        results, editor = self._results_by_index, self._section_editor
        indexes = [
            index
            for index in violations_by_index
            if index not in results or editor.can_retry(results[index])
        ]
        if not indexes:
            return False
        if previous_result := results.get(indexes[0]):
            editor.record_rule_retry(
                self._label, previous_result, violations_by_index[indexes[0]][0]
            )
            editor = editor.with_rules(editor.context.rules.tighten_limits(violations))
            self._section_editor = editor

        async def fix_section(task_index: int, label: str) -> None:
            """Edit the section at `indexes[task_index]` again, and store its result."""
            index = indexes[task_index]
            results[index] = await editor.fix_violations(
                self.sections[index],
                label,
                self._get_preceding_text(index),
                violations_by_index[index],
                results.get(index),
            )

        self._round_count += 1
        round_label = self._label
        if self._round_count > 1:
            round_label += f", round {self._round_count}"
        await map_sections(round_label, len(indexes), fix_section, self._on_progress)
        return True

    async def remove_tolerated_additions(self) -> list[SegmentResult]:
        """Return `segment_results` without the added text that was tolerated for a plugin check.

        A retry for a plugin check reports added text as a doubt and does not reject it, because the
        check may require that text. If it does not, the text is only a remark of the model.

        Each segment with a doubt about added text is validated again without that tolerance, which
        removes the addition if possible. The stored results are not modified.
        """
        editor = self._section_editor
        # Removed details stay tolerated. Without "invented", added text is rejected.
        strict_rules = replace(editor.context.rules, tolerated_permissions=("details",))
        strict_validator = editor.with_rules(strict_rules).validator
        results = self.segment_results
        for index, result in enumerate(results):
            if not any(doubt.check == CheckName.INVENTED for doubt in result.doubts):
                continue
            candidates = await strict_validator.validate_edit(result.section, result.text)
            if len(candidates) == 1 and not candidates[0].rejected_findings:
                candidates[0].models = result.models
                results[index] = SegmentResult.from_candidate(candidates[0])
        return results

    async def finalize_results(self, results: Sequence[SegmentResult]) -> list[SegmentResult]:
        """Return `results` with the source's typography and link labels restored in their texts."""
        validator = self._section_editor.validator

        def finalize_result(result: SegmentResult) -> SegmentResult:
            text = validator.finalize_edit(result.section, result.text)
            return result if text == result.text else replace(result, text=text)

        char_count = sum(len(result.text) for result in results)
        return await run_cpu_bound(char_count, lambda: list(map(finalize_result, results)))

    def _assign_violations(
        self, violations: Sequence[RuleViolation]
    ) -> dict[int, list[RuleViolation]]:
        """Map the index of each section that contributes to `violations` to its share of them."""
        if not self.sections:
            return {}
        texts = [self._get_current_text(index) for index in range(len(self.sections))]
        format = self.sections[0].document.format
        assignments = self.context.rules.assign_violations(texts, format, violations)
        return {
            index: section_violations
            for index, section_violations in enumerate(assignments)
            if section_violations
        }

    def _get_current_text(self, index: int) -> str:
        """Return the latest edit of the section at `index`, or its source if there is none."""
        if result := self._results_by_index.get(index):
            return "\n\n".join(segment.text for segment in result.segments)
        return self.sections[index].text

    def _get_preceding_text(self, index: int) -> str:
        """Return the context for the section at `index`: the end of the previous one, if any.

        It is "" for the first section, and in a step that only corrects errors or that redacts.
        """
        if index == 0 or not self.context.policy.needs_preceding_section:
            return ""
        return self.sections[index - 1].text[-MAX_PRECEDING_TEXT_CHARS:]
