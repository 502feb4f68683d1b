"""Builds the page's review view of a result: selectable changes, and the range of each notice.

The titles and field names of the three models are published in the OpenAPI document.

A notice reports a passage that was left unedited, or whose edit could not be verified (a doubt).
Revision `n` is the text after edit `n`, and 0 is the original. An entry is one text of a structured
file, such as a JSON string or a CSV cell. A marker is an inline tag that represents formatting in a
Word paragraph's text.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Literal

from pydantic import BaseModel, ConfigDict

from redraft.formats.change_grouping import group_line_rewrites, group_paired_markup_changes
from redraft.formats.entry_changes import diff_entry_files
from redraft.formats.markup.document import find_spans
from redraft.formats.markup.spans import mask_spans
from redraft.formats.registry import PLAIN, parse_entries
from redraft.formats.word.markers import MARKER
from redraft.protocol.checks import CheckName
from redraft.protocol.formats import AnyFormat, Format, is_document_format
from redraft.protocol.results import Change, Notice, Result
from redraft.text.diffs import compute_changes
from redraft.text.offset_mapping import SourceOffsetMap
from redraft.text.quotations import QuotationFinder
from redraft.text.ranges import RangeIndex
from redraft.text.words import LETTER, Range


class Passage(BaseModel):
    """The original of a whole text, or of one paragraph of a Word file, with its changes."""

    text: str
    changes: list[Change]
    place: str | None = None
    """The paragraph's location in a Word file."""


class NoticeAnnotation(BaseModel):
    """A notice, with the index of its passage and its range in that passage's text."""

    model_config = ConfigDict(title="Mark")

    kind: Literal["unedited", "doubt"]
    notice: Notice
    passage: int = 0
    range: Range | None = None
    """None if the notice could not be located."""


class ReviewView(BaseModel):
    """A job's changes and notices, with all offsets in its original text."""

    model_config = ConfigDict(title="Proof")

    passages: list[Passage]
    marks: list[NoticeAnnotation]


def build_text_review(
    texts: Mapping[int, str], result: Result, format: AnyFormat, fields: list[str] | None
) -> ReviewView:
    """Return the review view of a text, as one passage.

    `texts` has the original, the last revision and each revision with a notice, by number. `fields`
    are the keys or columns that the job edited. A notice's range is that of its entry, or else that
    of its quotation.
    """
    original_text, edited_text = texts[0], texts[max(texts)]
    diff_with_original = cache(partial(compute_changes, original_text))
    annotations = _build_annotations(result)
    if is_document_format(format):
        markup_format = format
        changes = group_paired_markup_changes(
            original_text, edited_text, diff_with_original(edited_text), format
        )
    else:
        markup_format = PLAIN.name
        original_file = parse_entries(original_text, format, fields)
        changes = diff_entry_files(original_file, parse_entries(edited_text, format, fields))
        locations = {annotation.notice.place for annotation in annotations}
        ranges_by_location: dict[str | None, Range] = {
            entry.location: (entry.start, entry.end)
            for entry in (*original_file.editable_ranges, *original_file.entries)
            if entry.location in locations
        }
        for annotation in annotations:
            annotation.range = ranges_by_location.get(annotation.notice.place)
    unlocated_annotations = (
        annotation
        for annotation in annotations
        if not annotation.range and annotation.notice.check != CheckName.FIELDS
    )
    get_step_number = attrgetter("notice.step")
    for step_number, step_annotations in groupby(
        sorted(unlocated_annotations, key=get_step_number), get_step_number
    ):
        if revision_text := texts.get(step_number):
            offset_map = SourceOffsetMap(diff_with_original(revision_text))
            _locate_quotations(step_annotations, revision_text, markup_format, offset_map)
    passage = Passage(text=original_text, changes=list(group_line_rewrites(original_text, changes)))
    return ReviewView(passages=[passage], marks=_deduplicate_annotations(annotations))


def _locate_quotations(
    annotations: Iterable[NoticeAnnotation],
    revision_text: str,
    format: Format,
    offset_map: SourceOffsetMap,
) -> None:
    """Find each annotation's quotation in `revision_text`, and set its `range` in the original.

    An occurrence in prose is preferred, because no step edits code or markup.
    """
    finder, prose_text = (
        QuotationFinder(revision_text),
        mask_spans(revision_text, find_spans(revision_text, format)),
    )

    def is_in_prose(text_range: Range) -> bool:
        return bool(LETTER.search(prose_text, *text_range))

    for annotation in annotations:
        revision_range = finder.find_range(annotation.notice.text, is_in_prose)
        annotation.range = offset_map.to_source_range(*revision_range) if revision_range else None


def build_word_review(original_text: str, result: Result) -> ReviewView:
    """Return the review view of a Word file. A notice's range is its entire paragraph."""
    passages, annotations = (
        diff_word_paragraphs(original_text, result.text or "{}"),
        _build_annotations(result),
    )
    indexes_by_location = {passage.place: index for index, passage in enumerate(passages)}
    for annotation in annotations:
        if (index := indexes_by_location.get(annotation.notice.place)) is not None:
            annotation.passage, annotation.range = index, (0, len(passages[index].text))
    return ReviewView(passages=passages, marks=_deduplicate_annotations(annotations))


def diff_word_paragraphs(old_json: str, new_json: str) -> list[Passage]:
    """Return a passage for each paragraph. Both arguments map locations to paragraphs."""
    new_paragraphs = json.loads(new_json)
    return [
        Passage(
            text=text,
            changes=_diff_paragraph(text, new_paragraphs.get(location, text)),
            place=location,
        )
        for location, text in json.loads(old_json).items()
    ]


def _diff_paragraph(old_text: str, new_text: str) -> list[Change]:
    """Return a paragraph's changes, merged into a single change if any affects a marker.

    Accepting a subset of such changes would unbalance the paragraph's formatting markers.
    """
    changes = compute_changes(old_text, new_text) if old_text != new_text else []
    marker_ranges = RangeIndex(match.span() for match in MARKER.finditer(old_text))
    overlaps_marker = any(marker_ranges.overlaps(change.start, change.end) for change in changes)
    if overlaps_marker or MARKER.findall(old_text) != MARKER.findall(new_text):
        return [Change(start=0, end=len(old_text), before=old_text, after=new_text)]
    return list(group_line_rewrites(old_text, changes))


def _build_annotations(result: Result) -> list[NoticeAnnotation]:
    return [
        *(NoticeAnnotation(kind="unedited", notice=notice) for notice in result.unedited),
        *(NoticeAnnotation(kind="doubt", notice=notice) for notice in result.doubts),
    ]


def _deduplicate_annotations(annotations: list[NoticeAnnotation]) -> list[NoticeAnnotation]:
    """Return `annotations` deduplicated by range and reason, as steps can repeat a notice."""
    annotations_by_key = {
        (
            annotation.kind,
            annotation.passage,
            annotation.range or annotation.notice.text,
            annotation.notice.reason,
        ): annotation
        for annotation in annotations
    }
    return list(annotations_by_key.values())
