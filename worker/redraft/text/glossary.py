"""Searching a text for a glossary's source terms, and for the target terms that replace them."""

from collections.abc import Mapping
from functools import partial

import regex
from propcache import cached_property
from rapidfuzz import fuzz

from redraft.text.inflection import LemmaDictionary, fold_word
from redraft.text.term_search import TermIndex, TermMatch, TokenizedText, is_verbatim, tokenize_term
from redraft.text.words import BREAK_SENTINEL, Range

_MIN_UNKNOWN_FORM_SIMILARITY = 75
_JAPANESE_INFLECTION = regex.compile(r"(?<=[\p{Han}\p{Katakana}ー])\p{Hiragana}+\Z")
_BEFORE_SENTENCE_START = regex.compile(rf"(?r)(?:\A|[.!?:\n{BREAK_SENTINEL}])[\W_]*\Z")
_LOOKBEHIND_LENGTH = 20


class Glossary:
    """A mapping from source terms to the target terms that must replace them.

    To avoid false violations, source terms are matched strictly and target terms leniently.
    """

    def __init__(self, target_terms: Mapping[str, str]) -> None:
        self.target_terms = target_terms
        self._source_index = TermIndex(target_terms)

    @cached_property
    def chained_terms(self) -> frozenset[str]:
        """The terms that are the target of one entry and are replaced by another entry."""
        targets = {target for source, target in self.target_terms.items() if target != source}
        return frozenset(term for term in targets if self.target_terms.get(term, term) != term)

    @cached_property
    def _target_phrase_index(self) -> TermIndex:
        return TermIndex({target for target in self.target_terms.values() if " " in target})

    def find_source_terms(
        self, text: TokenizedText, dictionary: LemmaDictionary
    ) -> list[TermMatch]:
        """Return the occurrences of the source terms, including their inflected forms."""
        validate_match = partial(self._is_source_term_form, dictionary)
        return self._source_index.find_matches(text, validate_match, dictionary)

    def find_target_term(
        self, text: TokenizedText, source_term: str, dictionary: LemmaDictionary, text_range: Range
    ) -> list[TermMatch]:
        """Return the occurrences of the target of `source_term` that start in `text_range`.

        Possible inflections and compounds of the target match too.
        """
        target_term = self.target_terms[source_term]
        target_tokens = tokenize_term(_JAPANESE_INFLECTION.sub("", target_term))
        if not target_tokens:
            return []
        candidates = (
            text.create_match(target_term, index, len(target_tokens))
            for index in text.get_token_indexes(*text_range)
            if dictionary.is_possible_form(text.tokens[index], target_tokens[0])
        )
        return [
            match
            for match in filter(None, candidates)
            if all(map(dictionary.is_possible_form, match.tokens, target_tokens, strict=False))
            and _has_required_capitals(match, source_term)
        ]

    def find_unreplaced_terms(
        self, text: TokenizedText, dictionary: LemmaDictionary
    ) -> list[TermMatch]:
        """Return the occurrences of source terms that are not all or part of a target term."""

        def is_replaced(source_match: TermMatch) -> bool:
            nearby_range = (
                source_match.start - 2 * len(self.target_terms[source_match.term]),
                source_match.start + 1,
            )
            target_matches = self.find_target_term(
                text, source_match.term, dictionary, nearby_range
            )
            return any(
                _is_covered_by_target(source_match, target_match, text)
                for target_match in target_matches
            )

        matches = [
            match for match in self.find_source_terms(text, dictionary) if not is_replaced(match)
        ]
        phrases = self._target_phrase_index.find_matches(text, is_verbatim) if matches else []
        phrase_lengths_by_offset = {
            offset: phrase.end - phrase.start
            for phrase in phrases
            for offset in range(phrase.start, phrase.end)
        }
        return [
            match
            for match in matches
            if phrase_lengths_by_offset.get(match.start, 0) <= match.end - match.start
        ]

    def has_approximate_target(
        self, text: str, source_term: str, dictionary: LemmaDictionary
    ) -> bool:
        """Return whether `text` may have the target term, reordered or in an unknown inflection.

        The target term is that of `source_term`. Each of its tokens must resemble some token of
        `text`.
        """
        tokens = set(TokenizedText(text).tokens)
        folded_tokens = set(map(fold_word, tokens))

        def is_approximate_form(token: str, term_token: str) -> bool:
            folded_base, lemma = fold_word(term_token), dictionary.get_lemma(token.lower())
            if not lemma:
                return fuzz.ratio(folded_base, fold_word(token)) >= _MIN_UNKNOWN_FORM_SIMILARITY
            # A German or Dutch separable verb can have its prefix at the end of the sentence.
            is_separated_verb = (
                folded_base.endswith(lemma) and folded_base.removesuffix(lemma) in folded_tokens
            )
            return is_separated_verb or dictionary.is_possible_form(token, term_token)

        return all(
            any(is_approximate_form(token, term_token) for token in tokens)
            for term_token in tokenize_term(self.target_terms[source_term])
        )

    def _is_source_term_form(self, dictionary: LemmaDictionary, match: TermMatch) -> bool:
        """Return whether the tokens of a candidate `match` are an inflection of its term."""
        *modifiers, (head_token, term_token) = zip(
            match.tokens, tokenize_term(match.term), strict=True
        )
        # The modifiers may be inflected to agree with the last word, as adjectives are.
        do_modifiers_agree = all(dictionary.has_same_lemma(*modifier) for modifier in modifiers)
        # The initial letter excludes irregular forms: a glossary's "good" does not mean "better".
        is_regular_form = (
            dictionary.is_inflection(head_token, term_token)
            and fold_word(term_token)[:1] in fold_word(head_token)[:3]
        )
        return (
            do_modifiers_agree
            and is_regular_form
            and _has_required_capitals(match, self.target_terms[match.term])
        )


def _has_required_capitals(match: TermMatch, other_term: str) -> bool:
    """Return whether `match` has the capital letters of its term.

    `other_term` is the other side of the glossary entry. An initial capital is required only in a
    word that both sides have, which is assumed to be a name.
    """
    if match.term.islower():
        return True
    names = set(map(fold_word, tokenize_term(other_term)))
    for token, term_token in zip(match.tokens, tokenize_term(match.term), strict=False):
        if fold_word(token)[:1] != fold_word(term_token)[:1]:
            continue  # The term is the last part of a compound.
        start = 0 if fold_word(term_token) in names else 1
        letter_pairs = zip(token[start:], term_token[start:], strict=False)
        if any(expected.isupper() and actual.islower() for actual, expected in letter_pairs):
            return False
    return True


def _is_covered_by_target(
    source_match: TermMatch, target_match: TermMatch, text: TokenizedText
) -> bool:
    """Return whether `source_match` is actually all or part of `target_match`.

    If the same tokens match both terms, as "colours" can, the more similar term is chosen.
    """
    if (target_match.start, target_match.end) != (source_match.start, source_match.end):
        return source_match.end <= target_match.end
    actual_spelling = " ".join(source_match.tokens)
    source_spelling = " ".join(tokenize_term(source_match.term))
    target_spelling = " ".join(tokenize_term(target_match.term))
    preceding_text = text.text[max(0, source_match.start - _LOOKBEHIND_LENGTH) : source_match.start]
    if _BEFORE_SENTENCE_START.search(preceding_text):
        target_spelling = target_spelling[:1].upper() + target_spelling[1:]
    target_similarity = fuzz.ratio(actual_spelling, target_spelling)
    return target_similarity >= fuzz.ratio(actual_spelling, source_spelling)
