"""The parsers of SRT and WebVTT subtitles. The text of each cue is an entry.

An entry is a text that is edited separately. In its text, `_TIMESTAMP_PLACEHOLDER` replaces each
inline timestamp, such as `<00:01.500>`, until the entry is serialized.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from redraft.formats.entry_file import LINE, EntryFile
from redraft.protocol.entries import Entry
from redraft.text.sentences import has_sentence_terminator
from redraft.text.words import normalize_newlines

_TIMESTAMP = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[,.:]\d{1,3})?"
_TIMING_LINE = re.compile(rf"\s*+({_TIMESTAMP})\s*+-->\s*+{_TIMESTAMP}(?!\S)")
_MALFORMED_TIMING_LINE = re.compile(r"\s*+\d++:\d++\S*+\s*+[-–—]*+>")
_TIMING_LINE_EXAMPLE = "00:01.000 --> 00:02.500"
_TIMING_ARROW = re.compile("(?<!-)--++>")
_INLINE_TIMESTAMP = re.compile(rf"<{_TIMESTAMP}>")
# The checks preserve the order of template statements, so timestamps use that syntax.
_TIMESTAMP_PLACEHOLDER = "{%t%}"
_TIMESTAMP_PLACEHOLDER_PATTERN = re.compile(re.escape(_TIMESTAMP_PLACEHOLDER))
_STYLE_OVERRIDES = re.compile(r"(?:\{\\[^{}]*+\})*+")
_VTT_METADATA_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)(?!\S)")
_VTT_ESCAPES = ((r"&(?!#?\w++;)", "&amp;"), (r"<(?!/?\w[^<>]*+>)", "&lt;"))
_SPEAKER_BOUNDARY = re.compile(r"(?<!\s)\s++(?=[-–—]\s?[^\s-])")
_DOS_END_OF_FILE = "\x1a"
_CUE_CONTEXT = "subtitles. A sentence may run on: move no words from one subtitle to another"

_Line = re.Match[str]
"""A match of `LINE`, whose group 1 is the line's content."""


class SrtFile(EntryFile):
    """An SRT file. Cue numbers and timing lines are outside the entries."""

    is_sequence = True
    has_multiline_blocks = True
    entry_format = "plain"

    def _parse_entries(self) -> list[Entry]:
        """Return an entry for each cue. Raise `InvalidRequest` for a missing timing line."""
        entries: list[Entry] = []
        for block in self._iter_cue_blocks():
            timing_indexes = [
                index
                for index, line in enumerate(block)
                if "-->" in line[1] and _parse_start_time(line)
            ]
            if not timing_indexes or timing_indexes[0] > 1:
                has_cue_number = len(block) > 1 and block[0][1].strip().isdigit()
                raise self.build_syntax_error(
                    block[1 if has_cue_number else 0].start(),
                    f"after a blank line, expected a timing line such as {_TIMING_LINE_EXAMPLE}",
                )
            for index, end_index in zip(
                timing_indexes, [*timing_indexes[1:], len(block)], strict=True
            ):
                # If no blank line separates two cues, the second cue's number is not text.
                is_number_next = end_index < len(block) and block[end_index - 1][1].isdigit()
                text_lines = block[index + 1 : end_index - 1 if is_number_next else end_index]
                location = f"cue {len(entries) + 1} ({_parse_start_time(block[index])})"
                entries.append(self._build_entry(location, text_lines))
        return entries

    def _iter_cue_blocks(self) -> Iterator[list[_Line]]:
        """Yield the lines of each block that is delimited by blank lines."""
        block: list[_Line] = []
        for line in LINE.finditer(self.source, self.content_start):
            has_text = line[1].strip().strip(_DOS_END_OF_FILE)
            # A generated caption may start with a line that has only a space.
            if has_text or (line[1] and block and _parse_start_time(block[-1])):
                block.append(line)
            elif block:
                yield block
                block = []

    def _build_entry(self, location: str, lines: list[_Line]) -> Entry:
        """Return the entry for a cue's text `lines`. It excludes leading style overrides.

        Raise `InvalidRequest` if one of `lines` starts like a timing line.
        """
        for line in lines:
            if _MALFORMED_TIMING_LINE.match(line[1]):
                message = f"malformed timing line; expected a line such as {_TIMING_LINE_EXAMPLE}"
                raise self.build_syntax_error(line.start(), message)
        lines = [line for line in lines if line[1].strip()]
        if not lines:
            return Entry(location, "")
        override_match = _STYLE_OVERRIDES.match(self.source, lines[0].start())
        start, end = override_match.end() if override_match else 0, lines[-1].end(1)
        text = normalize_newlines(self.source[start:end])
        text = _INLINE_TIMESTAMP.sub(_TIMESTAMP_PLACEHOLDER, text)
        is_sentence = has_sentence_terminator(text) and not text[0].islower()
        return Entry(
            location, text, start, end, context=_CUE_CONTEXT, is_self_contained=is_sentence
        )

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Return `text` with its inline timestamps, wrapped to at most the line count of `entry`.

        Blank lines are removed, and `-->` becomes `->` unless `entry.text` also has it. Either
        would end the cue.
        """
        if "-->" not in entry.text:
            text = _TIMING_ARROW.sub("->", text)
        lines = [line for line in text.split("\n") if line.strip()]
        line_count = entry.text.count("\n") + 1
        if len(lines) != line_count:
            lines = _wrap_text(" ".join(lines), line_count)
        timestamps = iter(_INLINE_TIMESTAMP.findall(self.source, entry.start, entry.end))
        return _TIMESTAMP_PLACEHOLDER_PATTERN.sub(
            lambda placeholder: next(timestamps, placeholder[0]), self.line_ending.join(lines)
        )


class VttFile(SrtFile):
    """A WebVTT file, which adds a header, metadata blocks and entities to the syntax of SRT."""

    def _iter_cue_blocks(self) -> Iterator[list[_Line]]:
        """Validate the header, and yield the cue blocks. Skip NOTE, STYLE and REGION blocks."""
        blocks = super()._iter_cue_blocks()
        header = next(blocks, [])
        if not (header and re.match(r"WEBVTT(?!\S)", header[0][1])):
            raise self.build_syntax_error(0, "a WebVTT file must start with WEBVTT")
        # The first cue may follow the header without a blank line.
        for index, line in enumerate(header):
            if _parse_start_time(line):
                yield header[index:]
                break
        for block in blocks:
            if not _VTT_METADATA_BLOCK.match(block[0][1]) or any(map(_parse_start_time, block)):
                yield block

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Escape each `&` and `<` in `text`, unless `entry.text` also has it unescaped."""
        for pattern, entity in _VTT_ESCAPES:
            if not re.search(pattern, entry.text):
                text = re.sub(pattern, entity, text)
        return super()._serialize_entry(entry, text)


def _parse_start_time(line: _Line) -> str:
    """Return the start time in a timing line, or "" for any other line."""
    match = _TIMING_LINE.match(line[1])
    return match[1] if match else ""


def _find_nearest_offset(sorted_offsets: list[int], target_offset: int) -> int:
    index = bisect_left(sorted_offsets, target_offset)
    neighbor_offsets = sorted_offsets[max(0, index - 1) : index + 1]
    return min(neighbor_offsets, key=lambda offset: abs(offset - target_offset))


def _wrap_text(text: str, line_count: int) -> list[str]:
    """Split `text` into at most `line_count` lines, by speaker or else of similar lengths."""
    if text.startswith(("-", "–", "—")):
        speaker_lines = _SPEAKER_BOUNDARY.split(text)
        if len(speaker_lines) == line_count:
            return speaker_lines
    # The first alternative consumes tags, so that no line break is inserted inside a tag.
    space_offsets = [
        match.start() for match in re.finditer(r"<[^<>]*+>| ", text) if match[0] == " "
    ]
    if not space_offsets:
        return [text]
    target_offsets = (len(text) * index // line_count for index in range(1, line_count))
    break_offsets = sorted(
        {_find_nearest_offset(space_offsets, target_offset) for target_offset in target_offsets}
    )
    starts = [0, *(offset + 1 for offset in break_offsets)]
    return [text[start:end] for start, end in zip(starts, [*break_offsets, len(text)], strict=True)]
