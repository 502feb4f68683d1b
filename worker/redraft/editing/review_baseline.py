"""Selects the earlier version of the text that a review compares a draft with.

That version is the baseline. A segment is a paragraph, heading, cell or label. A step with `use` is
a plugin step, and any other is a model step.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from redraft.editing.steps.step_policy import is_redaction_step
from redraft.formats.markup.document import Document
from redraft.formats.registry import PLAIN
from redraft.protocol.formats import AnyFormat, Format, is_document_format
from redraft.protocol.requests import Step
from redraft.text.diffs import compute_changes
from redraft.text.words import WORD, Range, split_words

type _Anchor = tuple[int, int]
"""An offset in the draft, and the corresponding offset in the baseline."""


@dataclass(frozen=True)
class ReviewBaseline:
    """The version of the text that a review prompt shows as the original."""

    text: str
    format: Format
    steps: Sequence[Step] = ()
    """The steps that were applied to `text` before refining began."""

    def find_original_passages(self, draft: Document, draft_ranges: Sequence[Range]) -> list[str]:
        """Return the part of `text` that corresponds to each of the consecutive `draft_ranges`."""
        anchors = self._find_anchors(draft)
        starts = [0, *(_interpolate_offset(start, anchors) for start, _ in draft_ranges[1:])]
        original_ranges = pairwise([*starts, len(self.text)])
        passages = []
        for draft_range, (start, end) in zip(draft_ranges, original_ranges, strict=True):
            draft_passage = draft.source[slice(*draft_range)]
            is_unchanged = self.text.startswith(draft_passage, start)
            passages.append(draft_passage if is_unchanged else self.text[start:end])
        return passages

    def _find_anchors(self, draft: Document) -> list[_Anchor]:
        """Return pairs of corresponding offsets in `draft` and in `text`, in increasing order.

        They are the edges of the segments if `steps` were applied and both texts have equally many,
        and otherwise the edges of each changed range.

        Segments are tried first because a translation has no words in common with its source.
        """
        anchors = [(0, 0)]
        segments = Document(self.text, self.format).segments if self.steps else ()
        if len(segments) == len(draft.segments):
            for draft_segment, segment in zip(draft.segments, segments, strict=True):
                anchors += (draft_segment.start, segment.start), (draft_segment.end, segment.end)
        elif draft.source != self.text:
            shift = 0
            for change in compute_changes(draft.source, self.text):
                anchors.append((change.start, change.start + shift))
                shift += len(change.after) - len(change.before)
                anchors.append((change.end, change.end + shift))
        return [*anchors, (len(draft.source) + 1, len(self.text) + 1)]


def _interpolate_offset(draft_offset: int, anchors: list[_Anchor]) -> int:
    """Map `draft_offset` to the baseline by linear interpolation between the nearest `anchors`."""
    index = bisect_right(anchors, (draft_offset, -1))
    draft_end, end = anchors[index]
    if draft_end == draft_offset:
        return end
    draft_start, start = anchors[index - 1]
    return start + (draft_offset - draft_start) * (end - start) // (draft_end - draft_start)


def select_review_baseline(
    texts: Sequence[str], steps: Sequence[Step], format: AnyFormat
) -> ReviewBaseline:
    """Return the baseline. `texts[0]` is the job's input, and `texts[n]` the output of step `n`.

    A review must not reintroduce content that was removed on purpose. The baseline is therefore no
    older than the input of the first model step or the output of the last redaction, and words
    that a later plugin step removed are blanked in it.
    """
    index = next((index for index, step in enumerate(steps) if not step.use), len(steps))
    # In a file of entries, blanking words could damage keys, so it also skips every plugin step.
    has_entries = not is_document_format(format)
    for step_number, step in enumerate(steps, start=1):
        must_hide_input = has_entries if step.use else is_redaction_step(step)
        if must_hide_input:
            index = max(index, step_number)
    if not is_document_format(format):
        return ReviewBaseline(texts[index], PLAIN.name, steps[index:])
    removed_words: set[str] = set()
    for step_index, step in enumerate(steps[index:], start=index):
        if step.use:
            step_input, step_output = texts[step_index : step_index + 2]
            removed_words |= set(split_words(step_input)).difference(split_words(step_output))
    text = texts[index]
    if removed_words:
        text = WORD.sub(lambda match: "…" if match[0] in removed_words else match[0], text)
    return ReviewBaseline(text, format, steps[index:])
