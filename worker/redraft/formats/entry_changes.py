"""Computes the changes between two revisions of an entry file, with their locations.

An entry file contains many separate texts, its entries, such as JSON strings or CSV cells. A
change's `place` is the location of its entry, or None for a change outside the entries.
"""

from collections.abc import Iterator

from redraft.formats.entry_file import EntryFile
from redraft.protocol.results import Change
from redraft.text.diffs import compute_changes
from redraft.text.words import contains_any

_CHANGE_FIELDS = set(Change.model_fields)
"""The `model_fields_set` of every change. A set per change would more than double its memory."""
_SYNTAX_CHARACTERS = "\\\"'\r\n<>*`[]"


def diff_entry_files(old_file: EntryFile, new_file: EntryFile) -> list[Change]:
    """Return the changes from `old_file` to `new_file`. Any subset keeps the syntax valid.

    Entries are paired by index. If their counts differ, the whole sources are compared instead.
    """
    old_source, new_source = old_file.source, new_file.source
    if len(old_file.editable_ranges) != len(new_file.editable_ranges):
        return list(_diff_range(old_source, new_source, 0, None))
    changes: list[Change] = []
    old_offset = new_offset = 0
    for old_entry, new_entry in zip(
        old_file.editable_ranges, new_file.editable_ranges, strict=True
    ):
        old_syntax = old_source[old_offset : old_entry.start]
        changes += _diff_range(
            old_syntax, new_source[new_offset : new_entry.start], old_offset, None
        )
        old_text = old_source[old_entry.start : old_entry.end]
        new_text = new_source[new_entry.start : new_entry.end]
        changes += _diff_range(old_text, new_text, old_entry.start, old_entry.location)
        old_offset, new_offset = old_entry.end, new_entry.end
    return [
        *changes,
        *_diff_range(old_source[old_offset:], new_source[new_offset:], old_offset, None),
    ]


def _diff_range(
    old_text: str, new_text: str, offset: int, location: str | None
) -> Iterator[Change]:
    """Yield the changes from `old_text`, which starts at `offset` in the file, to `new_text`.

    If a quote, an escape or a tag is involved, yield a single change, because a subset of the
    changes could be malformed.
    """
    changes = compute_changes(old_text, new_text) if old_text != new_text else []
    if changes and (
        "\\" in old_text + new_text
        or any(contains_any(change.before + change.after, _SYNTAX_CHARACTERS) for change in changes)
    ):
        changes = [_build_single_change(old_text, new_text, changes[0].start, changes[-1].end)]
    for change in changes:
        yield Change.model_construct(
            _CHANGE_FIELDS,
            start=offset + change.start,
            end=offset + change.end,
            before=change.before,
            after=change.after,
            place=location,
        )


def _build_single_change(old_text: str, new_text: str, start: int, end: int) -> Change:
    """Return one change from `old_text` to `new_text`, which differ only from `start` to `end`."""
    replacement = new_text[start : len(new_text) - len(old_text) + end]
    return Change(start=start, end=end, before=old_text[start:end], after=replacement)
