"""Finding proper names by their capital letters, and comparing them across scripts."""

import re
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex
from anyascii import anyascii

from redraft.text.language import get_locale
from redraft.text.similarity import score_similarity
from redraft.text.words import (
    INVISIBLE_SENTINEL,
    SPACED_LETTER,
    UNSPACED_SCRIPTS,
    contains_any,
    split_words,
)

NOUN_CAPITALIZING_LANGUAGES = ("de", "lb")
# On JFLEG and CWEB, 19 in 20 corrected spellings of a name are at least this similar.
_MIN_SPELLING_SIMILARITY = 70
# Matches a word with a capital letter. For speed, the search is for the capital, which is rare, and
# a lookbehind captures the start of the word and the separator before it.
_CAPITALIZED_WORD = regex.compile(
    rf"\p{{Changes_When_Lowercased}}(?<=(?P<separator>(?:[^\w{UNSPACED_SCRIPTS}]|_)*+)"
    rf"(?P<word>{SPACED_LETTER}++)){SPACED_LETTER}*+"
)
_SENTENCE_OPENERS = '.!?:"“„«('
_REPEATED_CHARACTER = re.compile(r"(.)(?=\1)")
_CONSONANT_CLASSES = str.maketrans("cqzwdb", "kksvtp", "aeiouyhj'`- ")
_romanize_character = lru_cache(maxsize=20_000)(anyascii)  # anyascii is slow, pure Python code.


class Name(NamedTuple):
    """One capitalized word that is probably a proper name, or a part of a name."""

    start: int
    end: int
    text: str
    has_capitalized_neighbor: bool
    """Whether the previous or the next word is capitalized too, as in a full name."""


def find_names(text: str, language: str) -> list[Name]:
    """Return the capitalized words of `text`, except where grammar requires the capital.

    A title-case word is omitted at the start of a sentence and, in a language that capitalizes
    nouns, unless it has a capitalized neighbor. Single letters and words with digits are omitted
    too.
    """
    if text.lstrip()[1:].islower():
        return []
    candidates = [
        (match.start("separator"), match.start("word"), match.end())
        for match in _CAPITALIZED_WORD.finditer(text, concurrent=False)
        if match.end() - match.start("word") > 1
    ]
    is_adjacent_to_next = [
        end == separator_start
        and text[separator_start:next_start].strip(INVISIBLE_SENTINEL) in (" ", "\n", "-")
        for (_, _, end), (separator_start, next_start, _) in pairwise(candidates)
    ]
    names = []
    for index, (separator_start, start, end) in enumerate(candidates):
        word, separator = text[start:end], text[separator_start:start]
        has_neighbor = any(is_adjacent_to_next[max(0, index - 1) : index + 1])
        starts_sentence = (
            separator_start == 0
            or "\n\n" in separator
            or contains_any(separator, _SENTENCE_OPENERS)
        )
        has_significant_capital = not starts_sentence and (
            has_neighbor or language not in NOUN_CAPITALIZING_LANGUAGES
        )
        if (has_significant_capital or not word.istitle()) and not any(map(str.isdigit, word)):
            names.append(Name(start, end, word, has_neighbor))
    return names


def romanize_text(text: str) -> str:
    """Return `text` transliterated to lower-case ASCII."""
    return (text if text.isascii() else "".join(map(_romanize_character, text))).lower()


def is_similar_spelling(first_word: str, second_word: str) -> bool:
    """Return whether one word may be a misspelling or a transliteration of the other."""
    return (
        score_similarity(romanize_text(first_word), romanize_text(second_word))
        >= _MIN_SPELLING_SIMILARITY
    )


def get_consonant_skeleton(text: str) -> str:
    """Return a phonetic key of consonants, which is equal for "Catalonia" and "Каталония"."""
    return _REPEATED_CHARACTER.sub("", romanize_text(text).translate(_CONSONANT_CLASSES))


@cache
def get_well_known_names(language: str) -> frozenset[str]:
    """Return the lower-case words in the names of countries, languages, months and weekdays."""
    locale = get_locale(language or "en")
    if locale is None:
        return frozenset()
    months, weekdays = locale.months["format"]["wide"], locale.days["format"]["wide"]
    tables = (locale.territories, locale.languages, months, weekdays)
    return frozenset(
        word for table in tables for name in table.values() for word in split_words(name.lower())
    )
