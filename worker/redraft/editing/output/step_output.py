"""The output of one step: its text, its notices, and the data that decides whether it fails.

A notice is an item of `unedited`, which lists text that kept its source form, or of `doubts`, which
are warnings. A segment is a paragraph, heading, cell or label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.output.notices import assign_revision_number
from redraft.editing.output.splicing import splice_sections
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.results import SegmentResult, collect_model_names
from redraft.formats.markup.document import Document
from redraft.protocol.errors import ErrorCode
from redraft.protocol.events import Revision
from redraft.protocol.results import Notice
from redraft.text.words import Range

_CPU_CHARS_PER_NOTICE = 10
"""Copying a notice takes about as long as parsing this many characters."""


@dataclass(slots=True)
class StepOutput:
    """The result of a step or a revision, before it becomes a `Revision` event."""

    text: str
    unedited: list[Notice] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)
    models: tuple[str, ...] = ()
    error_codes: list[ErrorCode | None] = field(default_factory=list)
    """For each segment, why it could not be edited at all, or None."""
    violations: list[RuleViolation] = field(default_factory=list)
    """The violations of rules that fail the step, which `report_violations` acts on."""

    async def build_revision(self, revision_number: int, instruction: str) -> Revision:
        """Return the `Revision` event for this output, with `revision_number` in each notice."""
        char_count = _CPU_CHARS_PER_NOTICE * (len(self.unedited) + len(self.doubts))
        return await run_cpu_bound(
            char_count, partial(self._build_revision, revision_number, instruction)
        )

    def _build_revision(self, revision_number: int, instruction: str) -> Revision:
        return Revision(
            n=revision_number,
            text=self.text,
            instruction=instruction,
            models=list(self.models),
            unedited=assign_revision_number(self.unedited, revision_number),
            doubts=assign_revision_number(self.doubts, revision_number),
        )


async def build_step_output(
    document: Document, results: Sequence[SegmentResult], text_range: Range
) -> StepOutput:
    """Return `text_range` of `document` with the finalized `results`, and their notices."""
    edited_sections = ((result.section, result.text) for result in results)
    splice = partial(splice_sections, document, edited_sections, text_range)
    return StepOutput(
        await run_cpu_bound(len(document.source), splice),
        unedited=[notice for result in results for notice in result.unedited],
        doubts=[notice for result in results for notice in result.doubts],
        models=collect_model_names(results),
        error_codes=[result.error_code for result in results],
    )
