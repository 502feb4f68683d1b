"""Detects edits that cannot produce a finding, such as most spelling corrections.

The validator skips alignment and the checks for these, which would cost ten times as much.

A finding is a problem that a check of the edit reports.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise
from operator import ne

from redraft.editing.replies.comparison import ParsedText
from redraft.text import english
from redraft.text.language import detect_language
from redraft.text.lexicon import get_lexicon

_PUNCTUATION = ".,;:!?"
_MIN_WORDS_PER_CHANGE = 3
_LANGUAGE_SAMPLE_CHARS = 160
_MAX_WORD_CHARS = 100

type _WordChange = tuple[str, str, str]
"""The preceding word, the old word and the new word."""


def is_trivial_edit(source: ParsedText, edited_text: str, keep_terms: Sequence[str]) -> bool:
    """Return whether `edited_text` only replaces isolated lowercase words that checks ignore.

    At most a third of the words may change, and no two adjacent ones. None may affect a quantity,
    overlap one of `keep_terms`, or be inside non-prose such as code. An unchanged text is trivial.
    """
    old_words, new_words = source.text.split(" "), edited_text.split(" ")
    if len(old_words) != len(new_words):
        return False
    indexes = list(compress(range(len(old_words)), map(ne, old_words, new_words, strict=True)))
    if len(indexes) * _MIN_WORDS_PER_CHANGE > len(old_words):
        return False
    if any(right_index - left_index == 1 for left_index, right_index in pairwise(indexes)):
        return False
    changes = {
        (old_words[index - 1] if index else "", old_words[index], new_words[index])
        for index in indexes
    }
    if not all(_is_plain_replacement(old_word, new_word) for _, old_word, new_word in changes):
        return False
    if changes and _may_change_quantity(changes, source):
        return False
    if any(_overlaps_term(old_word, term) for term in keep_terms for _, old_word, _ in changes):
        return False
    if not source.spans:
        return True
    # A word inside a protected span is masked in `source.prose`.
    offsets = [0, *accumulate(len(word) + 1 for word in old_words)]
    return all(source.prose.startswith(old_words[index], offsets[index]) for index in indexes)


def _may_change_quantity(changes: Iterable[_WordChange], source: ParsedText) -> bool:
    """Return whether a changed word is a number, or follows one and so may be its unit or scale."""
    language = detect_language(source.prose[:_LANGUAGE_SAMPLE_CHARS])
    number_words = get_lexicon(language).initial_tokens
    return any(
        any(map(str.isdecimal, preceding_word))
        or not number_words.isdisjoint(
            (preceding_word.lower(), old_word.rstrip(_PUNCTUATION), new_word.rstrip(_PUNCTUATION))
        )
        for preceding_word, old_word, new_word in changes
    )


def _overlaps_term(word: str, term: str) -> bool:
    return word.rstrip(_PUNCTUATION) in term or term in word


def _is_plain_replacement(old_word: str, new_word: str) -> bool:
    """Return whether both words are plain and have the same trailing punctuation."""
    old_stem, new_stem = old_word.rstrip(_PUNCTUATION), new_word.rstrip(_PUNCTUATION)
    has_same_punctuation = old_word[len(old_stem) :] == new_word[len(new_stem) :]
    return has_same_punctuation and _is_plain_word(old_stem) and _is_plain_word(new_stem)


def _is_plain_word(word: str) -> bool:
    """Return whether `word` is lowercase ASCII, and no negation, hedge, question word or sign."""
    if len(word) > _MAX_WORD_CHARS:  # `is_meaning_sensitive` would keep it in its cache.
        return False
    is_lowercase_ascii = word.isascii() and word.isalpha() and word.islower()
    return is_lowercase_ascii and not english.is_meaning_sensitive(word)
