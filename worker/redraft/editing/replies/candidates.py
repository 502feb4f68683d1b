"""Splits the checked edit of a section into one candidate edit per segment.

A section is the consecutive segments (paragraphs, headings, cells) that one call edits. A finding
is a problem that a check reports in a pair of source (`old`) and edited (`new`) sentences. It is
rejected if the step does not permit it, and a doubt if it is accepted with a warning.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from redraft.editing.checks.base import Finding
from redraft.editing.checks.sentences import DROPPED, INVENTED, ORDER
from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.editing.sections.section import Section
from redraft.editing.steps.step_policy import PolicyDecision


@dataclass(slots=True)
class CandidateEdit:
    """One attempt's edit of a single segment, or of a section that is edited with its markup."""

    section: Section
    text: str
    rejected_findings: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    pairs: list[AlignedPair] = field(default_factory=list)
    """The sentence alignment of `section.text` and `text`. Empty if no check had to run."""
    models: tuple[str, ...] = ()
    """The names of the models that wrote `text`."""

    @property
    def errors(self) -> list[Finding]:
        """The rejected findings that are certain, and so make `text` unusable."""
        return [finding for finding in self.rejected_findings if finding.is_certain]


def split_trivial_edit(section: Section, text: str) -> list[CandidateEdit]:
    """Return the candidates of `text`, which has no findings and the paragraphs of `section`."""
    paragraphs = text.split("\n\n") if len(section.texts) > 1 else [text]
    return [
        CandidateEdit(section.get_subsection(index), paragraph)
        for index, paragraph in enumerate(paragraphs)
    ]


def split_checked_edit(
    section: Section, comparison: Comparison, decision: PolicyDecision
) -> Iterator[CandidateEdit]:
    """Yield a candidate for each segment of `section`, with the findings that belong to it.

    Findings are added for a deleted segment that cannot be removed, and for one that may contain
    text removed from another. If the paragraphs were reordered or merged, every candidate has its
    source text and an error.
    """
    if comparison.is_restructured:  # No part of the edit can be attributed to a single segment.
        order_error = Finding(
            ORDER, comparison.pairs[0], "the model reordered or merged the paragraphs"
        )
        for index, source_text in enumerate(section.texts):
            yield CandidateEdit(section.get_subsection(index), source_text, [order_error])
        return
    rejected_findings = list(decision.rejected)
    for paragraph, _ in comparison.paragraphs:
        segment = section.segments[paragraph.paragraph_index]
        if not (paragraph.new or section.document.is_removable(segment)):
            rejected_findings.append(Finding(DROPPED, paragraph, "the model left it out"))
    removed_pairs = [finding.pair for finding in rejected_findings if not finding.pair.new]
    for paragraph, sentence_pairs in comparison.paragraphs:
        index = paragraph.paragraph_index
        candidate = CandidateEdit(
            section.get_subsection(index),
            paragraph.new.text.strip(),
            [finding for finding in rejected_findings if finding.pair.paragraph_index == index],
            [finding for finding in decision.doubts if finding.pair.paragraph_index == index],
            sentence_pairs,
        )
        # Removed text is restored in its own segment, so a copy in this one would be a duplicate.
        if any(_may_contain_removed_text(paragraph, pair, comparison) for pair in removed_pairs):
            reason = "the model joined another paragraph to it"
            candidate.rejected_findings.append(Finding(INVENTED, paragraph, reason))
        yield candidate


def _may_contain_removed_text(
    paragraph: AlignedPair, removed_pair: AlignedPair, comparison: Comparison
) -> bool:
    """Return whether the model may have moved `removed_pair` from elsewhere into `paragraph`."""
    distance = abs(paragraph.paragraph_index - removed_pair.paragraph_index)
    if not paragraph.new or distance == 0:
        return False
    if comparison.is_translated:  # Words cannot be compared, so both neighbors are suspect.
        return distance == 1
    removed_features = removed_pair.old.features - paragraph.old.features
    return 2 * len(removed_features & paragraph.new.features) >= len(removed_features) > 0
