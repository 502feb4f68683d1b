"""The final result of editing one segment: its text, and the notices about it.

A segment is a paragraph, heading, cell or label. A candidate is one attempt's edit of it, and a
finding is a problem that a check reports in an aligned pair of source and edited sentences.
`unedited` notices list text that kept its source form, and `doubts` are warnings about an edit.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from redraft.editing.checks.base import Finding
from redraft.editing.output.notices import create_notice, get_excerpt
from redraft.editing.replies.candidates import CandidateEdit
from redraft.editing.sections.section import Section
from redraft.protocol.errors import ErrorCode
from redraft.protocol.results import Notice


@dataclass(slots=True)
class SegmentResult:
    """The accepted edit of a segment or, if `error_code` is set, its source text."""

    section: Section
    """A single segment, or several if they were edited, or left unedited, as one."""
    text: str
    reply_text: str
    """The model's edit before any invalid sentence was reverted, or "" if there was none."""
    unedited: list[Notice] = field(default_factory=list)
    doubts: list[Notice] = field(default_factory=list)
    error_code: ErrorCode | None = None
    """Set if no part of `section` could be edited."""
    models: tuple[str, ...] = ()

    @property
    def unedited_length(self) -> int:
        """The number of characters that the `unedited` notices quote."""
        return sum(len(notice.text) for notice in self.unedited)

    @classmethod
    def from_candidate(cls, candidate: CandidateEdit) -> SegmentResult:
        """Accept `candidate`, which has no errors. Its uncertain findings become doubts."""
        findings = [*candidate.rejected_findings, *candidate.doubts]
        doubts = build_notices(findings, candidate, quotes_source=False)
        text = candidate.text
        return cls(candidate.section, text, text, doubts=doubts, models=candidate.models)

    @classmethod
    def from_failure(
        cls, section: Section, error_code: ErrorCode, check: str, reason: str, reply_text: str = ""
    ) -> SegmentResult:
        """Keep the source text of `section`, and list it as unedited."""
        unedited = [create_notice(section.text, check, reason)]
        return cls(section, section.text, reply_text, unedited, error_code=error_code)


def collect_model_names(results: Iterable[SegmentResult]) -> tuple[str, ...]:
    """Return the distinct names of the models that wrote `results`, in order of appearance."""
    return tuple(dict.fromkeys(name for result in results for name in result.models))


def build_notices(
    findings: Iterable[Finding], candidate: CandidateEdit, *, quotes_source: bool
) -> list[Notice]:
    """Return a notice for the first finding in each sentence pair, without duplicates.

    A notice quotes what the output will contain: the source if `quotes_source`, or else the edit.
    """
    segment_text = candidate.section.text if quotes_source else candidate.text
    fields_by_pair_id: dict[int, tuple[str, str, str]] = {}
    for finding in findings:
        if id(finding.pair) not in fields_by_pair_id:
            sentences = finding.pair.old if quotes_source else finding.pair.new
            text = sentences.text.strip() or get_excerpt(segment_text)
            fields_by_pair_id[id(finding.pair)] = text, finding.check.name, finding.reason
    return [create_notice(*fields) for fields in dict.fromkeys(fields_by_pair_id.values())]
