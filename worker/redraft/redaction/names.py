"""Finds the names that a step removed in a decoded text, and rates how certain each match is.

Two words of one name, or a username made of them, always match. A single word may be a dictionary
word, such as "Will" or "price", so it is classified by its case and the adjacent words.

A step is one edit of a job, which here replaced personal data with placeholders such as `[NAME]`. A
key is a word without its case and accents. `RemovedData.words` maps the key of each word of a
removed name to whether it was removed only in lower case, and `adjacent_words` maps it to the other
keys of that name.
"""

import re
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import regex
from rapidfuzz.distance import Prefix

from redraft.redaction.removed import (
    MIN_STEM_LENGTH,
    PLACEHOLDER,
    UNSPACED_LETTER,
    WORD,
    RemovedData,
    normalize_word,
)
from redraft.text.inflection import load_dictionary

_FUNCTION_WORDS = frozenset("will may can do an so to in on no march april june august".split())
"""Names that are also English function words or months. They are not replaced in a sentence."""
_MIN_LOWERCASE_LENGTH = 3
_MAX_SUFFIX_LENGTH = 3
_MAX_STEM_CANDIDATES = 100
_NAME_SPACES = dict.fromkeys(map(ord, " \xa0\u3000・·"))
_WORD_OR_PLACEHOLDER = regex.compile(rf"{PLACEHOLDER.pattern}|{WORD.pattern}", regex.V1)
_CAMEL_CASE_PART = regex.compile(r"\p{Lu}++(?!\p{Ll})|\p{Lu}?\P{Lu}++|\p{Lu}")
_PAIR_SEPARATOR = re.compile(r"(?:[\W_]|</?\w{1,10}>){0,6}")
_JOINING_SEPARATOR = re.compile(r"[ \xa0._+'’-]{0,2}")
_PRECEDING_WORD = re.compile(r"[\w\]],?[ \xa0]\Z")
_FOLLOWING_WORD = re.compile(r",?[ \xa0][\w\[]")
_MIN_BASE64_LENGTH = 60
_BASE64 = re.compile(rf"[A-Za-z\d+/]{{{_MIN_BASE64_LENGTH}}}")


class NameMatch(NamedTuple):
    """An occurrence of a removed name at `start:end` of a text."""

    start: int
    end: int
    should_replace: bool
    is_ambiguous: bool
    """Whether the match may be a false positive, which is reported as a doubt."""
    is_full_name: bool = False


class _Word(NamedTuple):
    """A word of the text that matches `key`, the normalized form of a removed word."""

    start: int
    end: int
    key: str
    is_partial: bool
    """Whether the range is part of a longer word, and so needs an adjacent word of its name."""
    is_inflected: bool = False
    """Whether the word only shares a stem with `key`, as "Kowalska" does with "Kowalskiej"."""


def find_names(text: str, removed_data: RemovedData) -> Iterator[NameMatch]:
    """Yield the matches in `text` of the names in `removed_data`. Matches may overlap."""
    yield from _find_exact_names(text, removed_data.exact_names)
    if not removed_data.words:
        return
    words = list(_find_removed_words(text, removed_data))
    index = 0
    while index < len(words):
        last_index = index
        while last_index + 1 < len(words) and _are_adjacent_name_words(
            text, words[last_index], words[last_index + 1], removed_data
        ):
            last_index += 1
        name_words = words[index : last_index + 1]
        # A model may replace a description, such as "night manager", which is not a name.
        if all(
            removed_data.words.get(word.key) and _is_dictionary_word(word.key)
            for word in name_words
        ):
            yield NameMatch(
                name_words[0].start, name_words[-1].end, should_replace=False, is_ambiguous=True
            )
        elif any(word.is_inflected for word in name_words):
            yield from _match_inflected_name(text, name_words)
        elif len(name_words) > 1 or name_words[0].key in removed_data.usernames:
            yield from _match_full_name(text, name_words)
        elif match := _match_single_word(text, name_words[0], removed_data):
            yield match
        index = last_index + 1


def _find_exact_names(text: str, names: set[str]) -> Iterator[NameMatch]:
    """Match `names` with or without spaces, because `山田太郎` is also written `山田 太郎`.

    In a script without spaces, a match next to another letter is ambiguous. In other scripts it is
    skipped.
    """
    if not names:
        return
    compact_text = text.translate(_NAME_SPACES)
    offsets = array(
        "q", (offset for offset, char in enumerate(text) if ord(char) not in _NAME_SPACES)
    )
    lengths = sorted({len(name) for name in names}, reverse=True)
    initials, end = {name[0] for name in names}, 0
    for index, (start, character) in enumerate(zip(offsets, compact_text, strict=True)):
        if character not in initials or start < end:
            continue
        candidates = (compact_text[index : index + length] for length in lengths)
        if name := next(filter(names.__contains__, candidates), None):
            end = offsets[index + len(name) - 1] + 1
            adjacent_characters = text[max(0, start - 1) : start] + text[end : end + 1]
            if UNSPACED_LETTER.match(name):
                is_embedded = bool(UNSPACED_LETTER.search(adjacent_characters))
                yield NameMatch(start, end, True, is_embedded, not is_embedded)
            elif not WORD.search(adjacent_characters):
                yield NameMatch(start, end, True, is_ambiguous=False, is_full_name=True)


def _find_removed_words(text: str, removed_data: RemovedData) -> Iterator[_Word]:
    """Yield each word or camel-case part of `text` that matches a word in `removed_data`.

    A word that is not in lower case also matches if it differs only in its suffix.
    """
    keys = {*removed_data.words, *removed_data.adjacent_words, *removed_data.usernames}
    previous_key = ""
    for match in _WORD_OR_PLACEHOLDER.finditer(text):
        (start, end), word = match.span(), match[0]
        key = normalize_word(word)
        may_be_camel_case = not (word[1:].islower() or word[0] == "[")
        parts = list(_CAMEL_CASE_PART.finditer(word)) if may_be_camel_case else []
        if key in keys:
            yield _Word(start, end, key, is_partial=False)
        elif removed_parts := [part for part in parts if normalize_word(part[0]) in keys]:
            for part in removed_parts:
                part_key = normalize_word(part[0])
                yield _Word(start + part.start(), start + part.end(), part_key, is_partial=True)
        elif not word.islower() and (
            related_key := _find_inflection(key, previous_key, removed_data)
        ):
            key = related_key
            yield _Word(start, end, key, is_partial=True, is_inflected=True)
        previous_key = key


def _find_inflection(key: str, previous_key: str, removed_data: RemovedData) -> str | None:
    """Return the removed word that differs from `key` only in its suffix, or None.

    A word of the same name as `previous_key` is preferred, and then the longest stem.
    """
    candidates = removed_data.words_by_stem.get(key[:MIN_STEM_LENGTH], set())
    if len(candidates) > _MAX_STEM_CANDIDATES:  # Keeps the time linear.
        return None
    adjacent_keys = removed_data.adjacent_words.get(previous_key, ())
    ranked_candidates = [
        (candidate in adjacent_keys, stem_length, candidate)
        for candidate in candidates
        if (stem_length := Prefix.similarity(key, candidate)) >= MIN_STEM_LENGTH
        and max(len(key), len(candidate)) - stem_length <= _MAX_SUFFIX_LENGTH
    ]
    return max(ranked_candidates)[2] if ranked_candidates else None


def _are_adjacent_name_words(
    text: str, first_word: _Word, second_word: _Word, removed_data: RemovedData
) -> bool:
    """Return whether both words belong to one removed name, with only a separator between them."""
    is_same_name = second_word.key in removed_data.adjacent_words.get(first_word.key, ())
    return is_same_name and bool(_PAIR_SEPARATOR.fullmatch(text, first_word.end, second_word.start))


def _match_full_name(text: str, words: list[_Word]) -> Iterator[NameMatch]:
    """Yield one match for `words`, or several if markup or a delimiter separates them."""
    ranges = [(words[0].start, words[0].end)]
    for word in words[1:]:
        is_joined = _JOINING_SEPARATOR.fullmatch(text, ranges[-1][1], word.start)
        ranges.append((ranges.pop()[0] if is_joined else word.start, word.end))
    for start, end in ranges:
        is_ambiguous = text[start:end].islower() and " " in text[start:end]
        yield NameMatch(start, end, True, is_ambiguous, True)


def _match_inflected_name(text: str, words: list[_Word]) -> Iterator[NameMatch]:
    """Match `words` that include an inflected form, and mark dictionary words as ambiguous.

    For example, "Market Prices" shares its stems with the removed name "Mark Price".
    """
    start, end = words[0].start, words[-1].end
    spellings = [normalize_word(text[word.start : word.end]) for word in words if word.is_inflected]
    are_dictionary_words = all(map(_is_dictionary_word, spellings))
    has_exact_word = len(spellings) < len(words)
    if len(words) == 1:
        has_long_stem = Prefix.similarity(spellings[0], words[0].key) > MIN_STEM_LENGTH
        if has_long_stem and not are_dictionary_words:
            yield NameMatch(start, end, should_replace=False, is_ambiguous=True)
    elif are_dictionary_words and not has_exact_word:
        yield NameMatch(start, end, should_replace=False, is_ambiguous=True)
    else:
        for match in _match_full_name(text, words):
            yield match._replace(is_ambiguous=are_dictionary_words or not has_exact_word)


def _match_single_word(text: str, word: _Word, removed_data: RemovedData) -> NameMatch | None:
    """Return the match for an isolated `word` of a name, or None if it is not used as a name.

    A dictionary word or a word in a sentence is ambiguous. It is still replaced, unless it is a
    function word in a sentence, or the lower-case form of a capitalized name.
    """
    start, end, key, is_partial, _ = word
    if is_partial or key not in removed_data.words or _is_syntax(text, start, end):
        return None
    spelling, is_in_sentence = text[start:end], _is_in_sentence(text, start, end)
    if spelling.islower() and not removed_data.words[key]:
        if key in _FUNCTION_WORDS or len(key) < _MIN_LOWERCASE_LENGTH:
            return None
        is_identifier = not (is_in_sentence or _is_dictionary_word(key))
        return NameMatch(start, end, is_identifier, not is_identifier)
    should_replace = not (is_in_sentence and key in _FUNCTION_WORDS)
    return NameMatch(start, end, should_replace, is_in_sentence or _is_dictionary_word(key))


def _is_dictionary_word(word: str) -> bool:
    """Return whether `word` is in the dictionary of English, the language of keys and tags."""
    return bool(load_dictionary("en").get_lemma(word))


def _is_syntax(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is a tag name or a substring of base64 data."""
    margin_length = _MIN_BASE64_LENGTH - 1  # Any match in this window includes the word.
    is_base64 = _BASE64.search(text, max(0, start - margin_length), end + margin_length)
    return bool(is_base64) or text.endswith(("<", "</"), 0, start)


def _is_in_sentence(text: str, start: int, end: int) -> bool:
    """Return whether a space separates `text[start:end]` from a preceding or following word."""
    has_preceding_word = _PRECEDING_WORD.search(text, max(0, start - 3), start)
    return bool(has_preceding_word or _FOLLOWING_WORD.match(text, end))
