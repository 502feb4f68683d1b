"""Word-level diffs of two texts, in any script, in close to linear time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise

import regex
from rapidfuzz.distance import Indel, Postfix, Prefix

from redraft.protocol.results import Change
from redraft.text.sentences import find_sentence_starts
from redraft.text.words import SPACED_LETTER

# A token is a run of letters, a run of spaces or one other grapheme. `\X` matches a whole grapheme
# cluster, so no token ends before a combining mark or inside an emoji sequence.
_LETTER, _SPACE = SPACED_LETTER, r"[^\S\r\n]"
_TOKEN = regex.compile(rf"{_LETTER}*(?={_LETTER})\X|{_SPACE}*(?={_SPACE})\X|\X")
_GRAPHEME = regex.compile(r"\X")
_DIFF_WINDOW_ITEMS = 8000
_TOKEN_WINDOW_CHARACTERS = 1000

Difference = tuple[int, int, int, int]
"""A block in which two sequences differ: `(old_start, old_end, new_start, new_end)`."""


def diff_sequences(old_items: list[str], new_items: list[str]) -> Iterator[Difference]:
    """Yield the blocks between the matches of a longest common subsequence of the two lists.

    The comparison is quadratic, so long lists are compared in windows.
    """
    old_offset = new_offset = 0
    while old_offset < len(old_items) or new_offset < len(new_items):
        old_window = old_items[old_offset : old_offset + _DIFF_WINDOW_ITEMS]
        new_window = new_items[new_offset : new_offset + _DIFF_WINDOW_ITEMS]
        # rapidfuzz compares strings by their hashes, which can collide. Integer ids cannot.
        item_ids: dict[str, int] = {}
        encoded_windows = [
            [item_ids.setdefault(item, len(item_ids)) for item in window]
            for window in (old_window, new_window)
        ]
        blocks = Indel.opcodes(*encoded_windows).as_matching_blocks()
        if old_offset + len(old_window) < len(old_items) or new_offset + len(new_window) < len(
            new_items
        ):
            # Matches near the end of a window are unreliable, so the next window starts mid-way.
            second_half_indexes = (
                index
                for index, block in enumerate(blocks)
                if max(block.a, block.b) + block.size > _DIFF_WINDOW_ITEMS // 2
            )
            blocks = blocks[: next(second_half_indexes, 0) + 1]
        old_start, new_start = old_offset, new_offset
        for block in blocks:
            old_end, new_end = old_offset + block.a, new_offset + block.b
            if old_end > old_start or new_end > new_start:
                yield old_start, old_end, new_start, new_end
            old_start, new_start = old_end + block.size, new_end + block.size
        old_offset, new_offset = old_start, new_start


def compute_changes(old_text: str, new_text: str) -> list[Change]:
    """Return the word-level changes from `old_text` to `new_text`, in order.

    No two changes overlap or are adjacent, so any subset of them can be applied.
    """
    differences = (
        (old_offset + old_start, old_offset + old_end, new_offset + new_start, new_offset + new_end)
        for old_offset, old_block_end, new_offset, new_block_end in _diff_units(
            old_text, new_text, _split_sentences
        )
        for old_start, old_end, new_start, new_end in diff_words(
            old_text[old_offset:old_block_end], new_text[new_offset:new_block_end]
        )
    )
    return [
        _build_change(old_start, old_text[old_start:old_end], new_text[new_start:new_end])
        for old_start, old_end, new_start, new_end in merge_adjacent_differences(
            old_text, differences
        )
    ]


def _build_change(start: int, old_text: str, new_text: str) -> Change:
    """Return the change of `old_text` at `start` to `new_text`, without a shared final space."""
    # Merging differences can include the unchanged space after the last word.
    if old_text.endswith(" ") and new_text.endswith(" "):
        old_text, new_text = old_text[:-1], new_text[:-1]
    return Change(start=start, end=start + len(old_text), before=old_text, after=new_text)


def merge_adjacent_differences(
    old_text: str, differences: Iterable[Difference]
) -> list[Difference]:
    """Merge the differences that at most one space separates in `old_text`.

    A changed phrase is easier to read and to review as one change than word by word.
    """
    merged_differences: list[Difference] = []
    for old_start, old_end, new_start, new_end in differences:
        if (
            merged_differences
            and old_start - merged_differences[-1][1] < 2
            and old_text[merged_differences[-1][1] : old_start] in ("", " ")
        ):
            old_start, _, new_start, _ = merged_differences.pop()
        merged_differences.append((old_start, old_end, new_start, new_end))
    return merged_differences


def diff_words(old_text: str, new_text: str) -> Iterator[Difference]:
    """Yield the character offsets of each run of words, spaces and punctuation that differs."""
    offset, trimmed_old_text, trimmed_new_text = trim_common_ends(
        old_text, new_text, context_word_count=0
    )
    for old_start, old_end, new_start, new_end in _diff_units(
        trimmed_old_text, trimmed_new_text, split_diff_tokens
    ):
        yield offset + old_start, offset + old_end, offset + new_start, offset + new_end


def trim_common_ends(old_text: str, new_text: str, context_word_count: int) -> tuple[int, str, str]:
    """Remove the common leading and trailing words, except `context_word_count` at each end.

    Returns the length of the removed prefix, the trimmed `old_text` and the trimmed `new_text`.
    """
    prefix_length = Prefix.similarity(old_text, new_text)
    suffix_length = Postfix.similarity(old_text[prefix_length:], new_text[prefix_length:])
    split_count = context_word_count + 1  # The piece next to the change may be part of a word.
    prefix_pieces = old_text[:prefix_length].rsplit(maxsplit=split_count)
    suffix_pieces = old_text[len(old_text) - suffix_length :].split(maxsplit=split_count)
    start = len(prefix_pieces[0]) if len(prefix_pieces) > split_count else 0
    tail_length = len(suffix_pieces[-1]) if len(suffix_pieces) > split_count else 0
    return (
        start,
        old_text[start : len(old_text) - tail_length],
        new_text[start : len(new_text) - tail_length],
    )


def split_diff_tokens(text: str) -> list[str]:
    """Split `text` into the words, spaces and other graphemes that a diff never divides."""
    tokens: list[str] = []
    interned_tokens: dict[str, str] = {}  # Sharing equal tokens saves most of the memory.
    offset = 0
    # Use windows, because `\X` is quadratic on a run of flags and `findall` cannot be interrupted.
    while offset < len(text):
        window_end = offset + _TOKEN_WINDOW_CHARACTERS
        window_tokens = _TOKEN.findall(text[offset:window_end], concurrent=False)
        offset = window_end
        if offset < len(text) and len(window_tokens) > 1:
            offset -= len(window_tokens.pop())  # The last token may continue in the next window.
        tokens += map(interned_tokens.setdefault, window_tokens, window_tokens, strict=True)
    return tokens


def _split_sentences(text: str) -> list[str]:
    """Split `text` after each sentence and each line. The pieces concatenate to `text`."""
    return [
        line[start:end]
        for line in text.splitlines(keepends=True)
        for start, end in pairwise([0, *_find_sentence_boundaries(line), len(line)])
    ]


def _find_sentence_boundaries(line: str) -> list[int]:
    """Return the sentence starts, each moved past any combining marks of the previous character."""
    starts = find_sentence_starts(line) if len(line) > 2 else []
    if line.isascii():
        return starts
    preceding_graphemes = (_GRAPHEME.match(line, start - 1) for start in starts if start)
    return [grapheme.end() for grapheme in preceding_graphemes if grapheme]


def _diff_units(
    old_text: str, new_text: str, split_units: Callable[[str], list[str]]
) -> Iterator[Difference]:
    """Diff the units that `split_units` returns, and yield the differences as character offsets."""
    old_units, new_units = split_units(old_text), split_units(new_text)
    old_offsets, new_offsets = (
        [0, *accumulate(map(len, units))] for units in (old_units, new_units)
    )
    for old_start, old_end, new_start, new_end in diff_sequences(old_units, new_units):
        yield (
            old_offsets[old_start],
            old_offsets[old_end],
            new_offsets[new_start],
            new_offsets[new_end],
        )
