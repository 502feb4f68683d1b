"""The default merger, used for documents, subtitles and catalogs. It merges block by block.

A block is a line that has entries, or a run of lines without entries. If the file
`has_multiline_blocks`, a block is a run of non-blank lines, such as a cue.

An entry is an editable text, and markup is all other source. `base` is the previous output,
`theirs` is that output with manual corrections, and `ours` is the new output. The `check_*` and
`merge_value` methods of `merge` record any conflict in `merge.conflicts`.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from redraft.formats.entry_file import EntryFile
from redraft.formats.merging.line_endings import finalize_merged_text
from redraft.formats.merging.three_way import ItemDescription, ThreeWayMerge
from redraft.text.diffs import compute_changes
from redraft.text.words import apply_edits, normalize_newlines

_ENTRY_SENTINEL = "\0"
"""Replaces each entry while blocks are matched. A file that contains it is rejected as binary."""
_NONBLANK_LINE = r"^[^\S\n]*+\S.*+"
_MARKUP_LINE = rf"^(?!.*\0){_NONBLANK_LINE}"
_LINE_BLOCK = re.compile(rf"(?m){_MARKUP_LINE}(?:\n{_MARKUP_LINE})*+|{_NONBLANK_LINE}")
_MULTILINE_BLOCK = re.compile(rf"(?m){_NONBLANK_LINE}(?:\n{_NONBLANK_LINE})*+")


class _Block(NamedTuple):
    separator: str
    """The line endings and blank lines before the block."""
    parts: list[str]
    """The block's source, with markup at the even indexes and entries at the odd indexes."""
    entry_texts: list[str]
    location: str

    @property
    def source(self) -> str:
        return "".join(self.parts)

    @property
    def markup_parts(self) -> list[str]:
        return self.parts[::2]


def merge_blocks(
    merge: ThreeWayMerge, base_file: EntryFile, their_file: EntryFile, our_file: EntryFile
) -> str:
    """Return the merged text, and add the conflicts to `merge.conflicts`."""
    base_blocks, their_blocks, our_blocks = (
        list(_split_blocks(file)) for file in (base_file, their_file, our_file)
    )
    parts: list[str] = []
    for versions in merge.match_items(base_blocks, their_blocks, our_blocks, _describe_block):
        if block := _merge_block(merge, *versions):
            parts.append(block.separator + block.source if parts else block.source)
    leading_lines = _get_leading_blank_lines(their_file)
    if leading_lines == _get_leading_blank_lines(base_file):
        leading_lines = _get_leading_blank_lines(our_file)
    trailing_whitespace = their_file.source[len(their_file.source.rstrip()) :]
    # The spaces at the end of the last line are already part of the last block.
    trailing_lines = re.sub(r"\A[^\r\n]*+", "", trailing_whitespace)
    text = "".join([leading_lines, *parts]).replace("\n", their_file.line_ending) + trailing_lines
    return finalize_merged_text(text, base_file, their_file, our_file)


def _describe_block(block: _Block) -> ItemDescription:
    return ItemDescription(block.entry_texts, "".join(block.markup_parts))


def _get_leading_blank_lines(file: EntryFile) -> str:
    whitespace = normalize_newlines(file.source[: len(file.source) - len(file.source.lstrip())])
    return whitespace[: whitespace.rfind("\n") + 1]


def _split_blocks(file: EntryFile) -> Iterator[_Block]:
    """Yield the blocks of `file`, with LF line endings."""
    source, remaining_entries = file.source, iter(file.entries)
    edits = ((entry.start, entry.end, _ENTRY_SENTINEL) for entry in file.entries)
    masked_source = normalize_newlines(apply_edits(source, edits))
    pattern = _MULTILINE_BLOCK if file.has_multiline_blocks else _LINE_BLOCK
    offset, line_number = 0, 1
    for match in pattern.finditer(masked_source):
        first_markup, *remaining_markup = match[0].split(_ENTRY_SENTINEL)
        entries = [next(remaining_entries) for _ in remaining_markup]
        entry_sources = (normalize_newlines(source[entry.start : entry.end]) for entry in entries)
        parts = [
            first_markup,
            *chain.from_iterable(zip(entry_sources, remaining_markup, strict=True)),
        ]
        separator = masked_source[offset : match.start()]
        line_number += separator.count("\n")
        location = entries[0].location if entries else f"line {line_number}"
        if not offset:  # The merge may put another block before the first block.
            separator = "\n\n"
        yield _Block(separator, parts, [entry.text for entry in entries], location)
        offset = match.end()
        line_number += sum(part.count("\n") for part in parts)


def _merge_block(
    merge: ThreeWayMerge,
    base_block: _Block | None,
    their_block: _Block | None,
    our_block: _Block | None,
) -> _Block | None:
    """Merge the versions of one block. None means that the block is absent from that version.

    Return None if either side removed the block, even if the other side changed it.
    """
    if not base_block:
        return their_block or our_block
    if not our_block:
        if their_block:
            merge.check_removal(base_block.source, their_block.source, their_block.location)
        return None
    has_same_entries = bool(our_block.entry_texts) and merge.has_same_source(
        base_block.entry_texts, our_block.entry_texts
    )
    if not their_block:
        merge.check_conflict(
            base_block.source,
            "",
            our_block.source,
            our_block.location,
            has_same_source=has_same_entries,
        )
        return None
    has_same_part_count = len(base_block.parts) == len(their_block.parts) == len(our_block.parts)
    if has_same_part_count and not merge.is_conflict_open(base_block.source, their_block.source):
        parts = list(_merge_parts(merge, base_block, their_block, our_block))
    else:
        has_same_source = has_same_entries and base_block.markup_parts == our_block.markup_parts
        versions = (base_block.source, their_block.source, our_block.source)
        parts = [merge.merge_value(*versions, our_block.location, has_same_source=has_same_source)]
    separator = (
        our_block.separator
        if their_block.separator == base_block.separator
        else their_block.separator
    )
    return our_block._replace(separator=separator, parts=parts)


def _merge_parts(
    merge: ThreeWayMerge, base_block: _Block, their_block: _Block, our_block: _Block
) -> Iterator[str]:
    """Merge each entry and each markup part separately. The part counts must be equal."""
    for index, versions in enumerate(
        zip(base_block.parts, their_block.parts, our_block.parts, strict=True)
    ):
        entry_index, is_entry = divmod(index, 2)
        if is_entry:
            has_same_source = merge.has_same_source(
                [base_block.entry_texts[entry_index]], [our_block.entry_texts[entry_index]]
            )
            yield merge.merge_value(*versions, our_block.location, has_same_source=has_same_source)
        else:
            yield _merge_markup(merge, *versions, our_block.location)


def _merge_markup(
    merge: ThreeWayMerge, base_markup: str, their_markup: str, our_markup: str, location: str
) -> str:
    """Apply the changes of both sides if they are disjoint. Otherwise return `their_markup`.

    Combining changes is safe for markup, but not for prose.

    If both sides changed the markup and `their_markup` is returned, a conflict may be recorded. The
    changes are not combined if an earlier merge reported them as a conflict that is still open.
    """
    if base_markup == their_markup:
        return our_markup
    if base_markup != our_markup and not merge.is_conflict_open(base_markup, their_markup):
        changes = (
            *compute_changes(base_markup, their_markup),
            *compute_changes(base_markup, our_markup),
        )
        edits = sorted({(change.start, change.end, change.after) for change in changes})
        if all(end < next_start for (_, end, _), (next_start, _, _) in pairwise(edits)):
            return apply_edits(base_markup, edits)
    merge.check_conflict(base_markup, their_markup, our_markup, location)
    return their_markup
