"""Searching a text for thousands of words and phrases, in time that is linear in the text."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from itertools import accumulate, compress, count
from typing import NamedTuple

import regex

from redraft.text.inflection import MAX_SUFFIX_LENGTH, LemmaDictionary, fold_word
from redraft.text.words import INVISIBLE_SENTINEL, SPACED_LETTER, Range, contains_any

_INVISIBLE_CHARACTERS = f"{INVISIBLE_SENTINEL}\xad\u200b\ufeff"
_INVISIBLE_REMOVAL_TABLE = str.maketrans("", "", _INVISIBLE_CHARACTERS)
_LETTERS = rf"{SPACED_LETTER}++"
_BLANK_LINE = r"\n[ \t\r]*+\n"  # It is a token, so that no phrase matches across it.
_TOKEN = regex.compile(
    rf"({_LETTERS}(?:[{_INVISIBLE_CHARACTERS}]++{_LETTERS})*+|[^\s{_INVISIBLE_CHARACTERS}]|{_BLANK_LINE})"
)
_MIN_STEM_LENGTH = 3
_MAX_CHANGED_LETTERS = 2
"""The number of final letters of a term that an inflection can change, as in "policies"."""
_MAX_TOKEN_LENGTH = 250
"""A length above any term's, which bounds normalization, dictionary lookups and their caches."""


class TermMatch(NamedTuple):
    """An occurrence of `term` at `start:end` of a text."""

    term: str
    start: int
    end: int
    tokens: Sequence[str]
    """The matched tokens, as the text spells them."""


@lru_cache(maxsize=4096)
def tokenize_term(term: str) -> tuple[str, ...]:
    return tuple(TokenizedText(term).tokens)


class TokenizedText:
    """A text split into words and punctuation, without invisible characters, for a term search.

    No match can start or end strictly inside one of the `atomic_ranges`.
    """

    def __init__(self, text: str, atomic_ranges: Iterable[Range] = ()) -> None:
        self.text = text
        pieces = _TOKEN.split(text, concurrent=False)  # Separators and tokens alternate.
        piece_ends = array("L", accumulate(map(len, pieces)))
        self._token_starts, self._token_ends = piece_ends[:-1:2], piece_ends[1::2]
        self.tokens: list[str] = pieces[1::2]
        if contains_any(text, _INVISIBLE_CHARACTERS):
            self.tokens = [token.translate(_INVISIBLE_REMOVAL_TABLE) for token in self.tokens]
        if len(text) > _MAX_TOKEN_LENGTH:
            self.tokens = [token[:_MAX_TOKEN_LENGTH] for token in self.tokens]
        self._interior_flags = _mark_interiors(bytearray(len(text) + 1), atomic_ranges)

    def with_atomic_terms(self, terms: Iterable[str]) -> TokenizedText:
        """Return this text with each occurrence of one of `terms` as a further atomic range."""
        ranges: list[Range] = []
        for words in map(str.split, terms):
            if words and words[0] in self.text:
                pattern = r"\s+".join(map(regex.escape, words))
                ranges += (match.span() for match in regex.finditer(pattern, self.text))
        if not ranges:
            return self
        updated_text = copy(self)
        updated_text._interior_flags = _mark_interiors(self._interior_flags.copy(), ranges)  # noqa: SLF001
        return updated_text

    def get_token_indexes(self, start: int, end: int) -> range:
        """Return the indexes of the tokens that start in the character range `start:end`."""
        return range(bisect_left(self._token_starts, start), bisect_left(self._token_starts, end))

    def create_match(self, term: str, first_index: int, token_count: int) -> TermMatch | None:
        """Return a match of `term` for `token_count` tokens from `first_index`, without comparing.

        Returns None if it would be empty, extend past the last token or split an atomic range.
        """
        end_index = first_index + token_count
        if not token_count or end_index > len(self.tokens):
            return None
        start, end = self._token_starts[first_index], self._token_ends[end_index - 1]
        if self._interior_flags[start] or self._interior_flags[end]:
            return None
        return TermMatch(term, start, end, self.tokens[first_index:end_index])


def _mark_interiors(flags: bytearray, ranges: Iterable[Range]) -> bytearray:
    """Set `flags` at each offset that is strictly inside one of the ranges.

    `flags` is modified in place and returned.
    """
    for start, end in ranges:
        flags[start + 1 : end] = b"\1" * (end - start - 1)
    return flags


class _TrieNode:
    __slots__ = ("children", "terms")

    def __init__(self) -> None:
        self.children: dict[str, _TrieNode] = {}
        self.terms: list[str] = []


class TermIndex:
    """A trie of terms, keyed by the stems of their tokens. It yields candidates to be validated."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._root = _TrieNode()
        for term in terms:
            node = self._root
            for token in _TOKEN.findall(term):
                stem = _get_stem(fold_word(token.translate(_INVISIBLE_REMOVAL_TABLE)))
                node = node.children.get(stem) or node.children.setdefault(stem, _TrieNode())
            node.terms.append(term)

    def find_matches(
        self,
        text: TokenizedText,
        validate_match: Callable[[TermMatch], bool],
        dictionary: LemmaDictionary | None = None,
    ) -> list[TermMatch]:
        """Return the candidate matches in `text` that `validate_match` accepts.

        With `dictionary`, inflected forms are candidates too. Of overlapping matches, the earliest
        is chosen, then the longest, then the closest in spelling.
        """
        root_stems = self._root.children.keys()
        initial_tokens = {
            token
            for token in set(text.tokens)
            if not root_stems.isdisjoint(_get_possible_stems(token, dictionary))
        }
        matches: list[TermMatch] = []
        next_unmatched_index = 0
        for index in compress(count(), map(initial_tokens.__contains__, text.tokens)):
            if index < next_unmatched_index:
                continue
            if candidates := [
                *filter(validate_match, self._iter_candidates(text, index, dictionary))
            ]:
                match = max(candidates, key=_rank_match) if len(candidates) > 1 else candidates[0]
                matches.append(match)
                next_unmatched_index = index + len(match.tokens)
        return matches

    def _iter_candidates(
        self, text: TokenizedText, first_index: int, dictionary: LemmaDictionary | None
    ) -> Iterator[TermMatch]:
        """Yield a match for each term whose stems match the tokens starting at `first_index`."""
        nodes = [self._root]
        for index in range(first_index, len(text.tokens)):
            stems = _get_possible_stems(text.tokens[index], dictionary)
            nodes = [
                node.children[stem] for node in nodes for stem in stems if stem in node.children
            ]
            for node in nodes:
                for term in node.terms:
                    if match := text.create_match(term, first_index, index + 1 - first_index):
                        yield match
            if not (nodes := [node for node in nodes if node.children]):
                return


def is_verbatim(match: TermMatch) -> bool:
    """Return whether the matched tokens equal the term after case folding."""
    return list(map(fold_word, match.tokens)) == list(map(fold_word, tokenize_term(match.term)))


def _rank_match(match: TermMatch) -> tuple[int, bool, bool]:
    """Return a sort key that prefers longer, then uninflected, then identically cased matches."""
    return len(match.tokens), is_verbatim(match), tuple(match.tokens) == tokenize_term(match.term)


def _get_stem(word: str) -> str:
    """Return the prefix of `word` that its inflections share. A final digit is never removed."""
    if word[-1:].isdigit():
        return word
    return word[: max(_MIN_STEM_LENGTH, len(word) - _MAX_CHANGED_LETTERS)]


@lru_cache(maxsize=20_000)
def _get_possible_stems(token: str, dictionary: LemmaDictionary | None) -> list[str]:
    """Return the stem of every word that `token` may be a form of.

    Without `dictionary`, the result is only the stem of `token` itself.
    """
    folded_token = fold_word(token)
    if dictionary is None:
        return [_get_stem(folded_token)]
    min_length = max(1, len(folded_token) - MAX_SUFFIX_LENGTH - _MAX_CHANGED_LETTERS)
    prefixes = (folded_token[:end] for end in range(min_length, len(folded_token) + 1))
    return list(dict.fromkeys([*prefixes, _get_stem(dictionary.get_lemma(token))]))
