"""Joins several texts into one passage, and matches the paragraphs of the reply to those texts.

Within one language, shared words identify the match. A translation shares no words, and short texts
are too similar in length to reveal a missing one, so the texts of a translation are numbered.

The aligner matches source units (`old_indexes`) to reply units (`new_indexes`), and each match is a
link. An edit is unchecked because the caller has yet to validate its content.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.formats.registry import PLAIN
from redraft.text.alignment import Sentence, align_sentences, align_translation
from redraft.text.language import detect_language, is_detectable
from redraft.text.words import split_words

_PARAGRAPH_BREAK = re.compile(r"(?<!\s)\s*?\n[ \t]*+\n\s*+")
_ITEM_NUMBER = re.compile(r"(?m)^[ \t]*+(\d{1,4}+)(?:[.)][ \t]|[．。、])[ \t]*+")


def join_texts(texts: Sequence[str], *, is_numbered: bool) -> str:
    if is_numbered:
        texts = [f"{number}. {text}" for number, text in enumerate(texts, start=1)]
    return "\n\n".join(texts)


def split_unnumbered_reply(texts: Sequence[str], reply: str) -> list[str | None]:
    """Return the unchecked edit of each of `texts`, or None where the match is uncertain."""
    paragraphs = _PARAGRAPH_BREAK.split(reply)
    if len(paragraphs) < len(texts) and not any("\n" in text for text in texts):
        paragraphs = [line.strip() for line in reply.split("\n") if line.strip()]
    links = align_sentences(
        _to_alignment_units(texts), _to_alignment_units(paragraphs), can_join_paragraphs=False
    )
    is_one_to_one = all(link.old_indexes == link.new_indexes for link in links)
    edits: list[str | None] = [None] * len(texts)
    for link in links:
        if link.old_indexes and link.new_indexes and (link.shares_words or is_one_to_one):
            edits[link.old_indexes[0]] = "\n\n".join(
                paragraphs[index] for index in link.new_indexes
            )
    missing_indexes = [link.old_indexes[0] for link in links if not link.new_indexes]
    uncertain_indexes = _get_neighbor_indexes(missing_indexes) | _find_indexes_with_moved_words(
        texts, edits
    )
    return [None if index in uncertain_indexes else edit for index, edit in enumerate(edits)]


def split_numbered_reply(
    texts: Sequence[str], reply: str, target_language: str | None
) -> list[str | None]:
    """Return the unchecked translation of each of `texts`, or None where the match is uncertain."""
    _preamble, *tokens = _ITEM_NUMBER.split(reply)
    indexes = [int(number) - 1 for number in tokens[::2]]
    is_increasing = all(
        left_index < right_index for left_index, right_index in pairwise([-1, *indexes])
    )
    # If the last number is missing, the model may have dropped a text and renumbered the rest.
    if indexes[-1:] != [len(texts) - 1] or not is_increasing:
        return [None] * len(texts)
    edits_by_index = {
        index: edit
        for index, edit in zip(indexes, map(str.strip, tokens[1::2]), strict=True)
        if edit and not _PARAGRAPH_BREAK.search(edit)
    }
    if _is_wrong_language(edits_by_index.values(), target_language):
        return [None] * len(texts)
    missing_indexes = set(range(len(texts))).difference(indexes)
    certain_indexes = _find_aligned_indexes(texts, edits_by_index, target_language)
    certain_indexes -= _get_neighbor_indexes(missing_indexes)
    return [
        edits_by_index[index] if index in certain_indexes else None for index in range(len(texts))
    ]


def _is_wrong_language(edits: Iterable[str], target_language: str | None) -> bool:
    """Return whether `edits` are detected as a language other than `target_language`.

    They are detected together, because each may be too short on its own. The result is False if
    either language is unknown.
    """
    if not (target_language and is_detectable(target_language)):
        return False
    return detect_language(" ".join(edits), target_language) not in ("", target_language)


def _find_aligned_indexes(
    texts: Sequence[str], edits_by_index: dict[int, str], target_language: str | None
) -> set[int]:
    """Return the indexes for which length-based alignment agrees with the reply's numbering.

    The numbers can be correct while the texts after them are shifted by one.
    """
    indexes, edits = list(edits_by_index), list(edits_by_index.values())
    sources = [texts[index] for index in indexes]
    comparison = Comparison(
        ParsedText("\n\n".join(sources), PLAIN.name),
        ParsedText("\n\n".join(edits), PLAIN.name),
        target_language=target_language,
    )
    links = align_translation(
        _to_alignment_units(sources),
        _to_alignment_units(edits),
        comparison.expected_length_ratio,
        can_join_paragraphs=False,
    )
    return {
        indexes[link.old_indexes[0]]
        for link in links
        if link.old_indexes and link.old_indexes == link.new_indexes
    }


def _to_alignment_units(texts: Sequence[str]) -> list[Sentence]:
    """Represent each text to the aligner as a paragraph of one sentence."""
    return [Sentence(text, index, ends_paragraph=True) for index, text in enumerate(texts)]


def _get_neighbor_indexes(missing_indexes: Iterable[int]) -> set[int]:
    """Return the indexes of the texts that a missing text may have been merged into."""
    return {index + offset for index in missing_indexes for offset in (-1, 1)}


def _find_indexes_with_moved_words(texts: Sequence[str], edits: Sequence[str | None]) -> set[int]:
    """Return the indexes of adjacent texts where a word crossed the boundary between them."""
    indexes = set()
    for index, (left_text, right_text) in enumerate(pairwise(texts)):
        left_edit, right_edit = edits[index : index + 2]
        if not (left_edit and right_edit) or left_edit == left_text or right_edit == right_text:
            continue
        old_left, old_right, new_left, new_right = (
            split_words(text.lower()) for text in (left_text, right_text, left_edit, right_edit)
        )
        has_moved_right = any(
            new_left.count(word) < old_left.count(word)
            and new_right.count(word) > old_right.count(word)
            for word in old_left[-1:]
        )
        has_moved_left = any(
            new_right.count(word) < old_right.count(word)
            and new_left.count(word) > old_left.count(word)
            for word in old_right[:1]
        )
        if has_moved_right or has_moved_left:
            indexes |= {index, index + 1}
    return indexes
