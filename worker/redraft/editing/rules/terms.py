"""The `banned` and `glossary` rules. Unlike length limits, they can be checked per section.

A section, or passage, is the part of a document that is sent to the model in one prompt. A pair is
some source sentences (`old`) aligned with their edit (`new`). It `is_similar` if only a few words
differ. A `Finding` is about one pair, and a `RuleViolation` about a whole text. A rule
`is_enforced` if a violation causes a retry. Otherwise it is left to the review of the job's refine
stage. `keep` terms are strings that the edit must preserve verbatim.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

from redraft.editing.checks.base import Check, Finding, quote_texts
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.steps.permissions import Permissions
from redraft.protocol.checks import CheckName
from redraft.text.glossary import Glossary
from redraft.text.inflection import LemmaDictionary
from redraft.text.term_search import TermIndex, TermMatch, TokenizedText, is_verbatim
from redraft.text.words import INVISIBLE_SENTINEL, Edit, collapse_whitespace

BANNED = Check(name=CheckName.BANNED, find=None, can_occur_in_source=True, retry_hint=None)
GLOSSARY = Check(name=CheckName.GLOSSARY, find=None, can_occur_in_source=True, retry_hint=None)

_MAX_LISTED_BANNED_WORDS = 30
"""Of a longer list, a prompt has only the words that the passage or an earlier edit contains."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TermFinding(Finding):
    """A violation of a term rule in one pair of sentences."""

    violation: RuleViolation


@dataclass(frozen=True)
class BannedWordsRule:
    """Words and phrases that the result must not contain, in any letter case."""

    words: Sequence[str]
    index: TermIndex
    keep_terms: Sequence[str]
    """A match that is only a part of a `keep` term is ignored."""

    @classmethod
    def from_words(cls, words: Sequence[str], keep_terms: Sequence[str] = ()) -> BannedWordsRule:
        return cls(words, _get_cached_index(tuple(words)), keep_terms)

    def find_matches(self, text: TokenizedText) -> list[TermMatch]:
        return self.index.find_matches(text.with_atomic_terms(self.keep_terms), is_verbatim)

    def has_match_in(self, sentences: SentenceRange) -> bool:
        return bool(_select_matches(self.find_matches(sentences.parent.tokenized), sentences))

    def find_violations(self, text: TokenizedText) -> Iterator[RuleViolation]:
        return (self._build_violation(match.term) for match in self.find_matches(text))

    def check_edit(self, comparison: Comparison, *, is_enforced: bool) -> Iterator[Finding]:
        """Yield a finding for each banned word in the edit, if `is_enforced`."""
        if not is_enforced:
            return
        for match in self.find_matches(comparison.new.tokenized):
            violation = self._build_violation(match.term)
            pair = _find_containing_pair(match, comparison)
            yield TermFinding(BANNED, pair, violation.reason, violation=violation)

    def build_compliance_edits(self, source: TokenizedText, edit: TokenizedText) -> list[Edit]:
        """Return the edits that delete the banned words from `source`. `edit` is not needed."""
        return [(match.start, match.end, "") for match in self.find_matches(source)]

    def build_prompt_lines(
        self, passage: TokenizedText, violations: Sequence[RuleViolation]
    ) -> Iterator[str]:
        """Yield the line that lists the banned words, those in `passage` and `violations` first."""
        words = [match.term for match in self.find_matches(passage)]
        words += [violation.text for violation in violations if violation.check == BANNED.name]
        if len(self.words) <= _MAX_LISTED_BANNED_WORDS:
            words += self.words
        if words:
            word_list = ", ".join(map(_quote_term, dict.fromkeys(words)))
            yield f"Never use these, and reword any that the passage has: {word_list}"

    def _build_violation(self, term: str) -> RuleViolation:
        return RuleViolation(BANNED.name, f"{quote_texts(term)} is banned", text=term)


@dataclass(frozen=True)
class GlossaryRule:
    """Each source term of `glossary` must be replaced by its target term, in any inflection."""

    glossary: Glossary
    keep_terms: Sequence[str]
    """A match that is only a part of a `keep` term is ignored."""
    source_dictionary: LemmaDictionary
    exempt_terms: frozenset[str] = frozenset()
    """Source terms that are correct in this text, because they are the target of another entry."""
    target_dictionary: LemmaDictionary | None = None
    """Set if the edit is a translation. A word in it can equal a source term by coincidence."""

    @property
    def _edit_dictionary(self) -> LemmaDictionary:
        return self.target_dictionary or self.source_dictionary

    def find_matches(self, text: TokenizedText) -> list[TermMatch]:
        """Return the occurrences of non-exempt source terms in `text`, including inflections."""
        text = text.with_atomic_terms(self.keep_terms)
        matches = self.glossary.find_source_terms(text, self.source_dictionary)
        return [match for match in matches if match.term not in self.exempt_terms]

    def find_violations(self, text: TokenizedText) -> Iterator[RuleViolation]:
        """Yield a violation for each source term in `text` that is not part of a target term."""
        return (self._build_violation(match.term) for match in self._find_unreplaced(text))

    def check_edit(self, comparison: Comparison, *, is_enforced: bool) -> Iterator[Finding]:
        """Yield a finding for each source term that remains, and each target term that is missing.

        Unless the rule `is_enforced` or the edit is a translation, remaining terms are left to a
        review.
        """
        source_matches = self.find_matches(comparison.old.tokenized)
        unreplaced_matches = self._find_unreplaced(comparison.new.tokenized)
        if self.target_dictionary:
            sentence_count = len(comparison.new.sentence_boundaries) - 1
            whole_edit = SentenceRange(comparison.new, range(sentence_count))
            unreplaced_matches = [
                match
                for match in unreplaced_matches
                if self._is_target_missing(match.term, source_matches, whole_edit)
            ]
        if is_enforced or self.target_dictionary:
            for match in unreplaced_matches:
                violation = self._build_violation(match.term)
                pair = _find_containing_pair(match, comparison)
                yield TermFinding(GLOSSARY, pair, violation.reason, violation=violation)
        if source_matches:
            yield from self._find_missing_targets(comparison, source_matches, unreplaced_matches)

    def build_compliance_edits(self, source: TokenizedText, edit: TokenizedText) -> list[Edit]:
        """Return the edits that replace the terms in `source` by their targets' forms in `edit`.

        If `edit` has too few occurrences of a target, the glossary's own spelling is used.
        """
        matches = self._find_unreplaced(source)
        edit_range = (0, len(edit.text))
        targets_by_term = {
            term: iter(
                self.glossary.find_target_term(edit, term, self._edit_dictionary, edit_range)
            )
            for term in {match.term for match in matches}
        }
        edits = []
        for match in matches:
            target = next(targets_by_term[match.term], None)
            form = target and edit.text[target.start : target.end].replace(INVISIBLE_SENTINEL, "")
            edits.append((match.start, match.end, form or self.glossary.target_terms[match.term]))
        return edits

    def build_prompt_lines(
        self, passage: TokenizedText, violations: Sequence[RuleViolation]
    ) -> Iterator[str]:
        """Yield the line with the entries for the terms in `passage` and `violations`."""
        target_terms = self.glossary.target_terms
        terms = [match.term for match in self.find_matches(passage)]
        terms += [
            violation.text
            for violation in violations
            if violation.check == GLOSSARY.name and violation.text in target_terms
        ]
        if terms:
            entries = (
                f"{_quote_term(term)} is {_quote_term(target_terms[term])}"
                for term in dict.fromkeys(terms)
            )
            yield f"Glossary (inflect as needed): {'; '.join(entries)}"

    def _find_unreplaced(self, text: TokenizedText) -> list[TermMatch]:
        """Return the source terms in `text` that are neither exempt nor part of a target term."""
        text = text.with_atomic_terms(self.keep_terms)
        matches = self.glossary.find_unreplaced_terms(text, self.source_dictionary)
        return [match for match in matches if match.term not in self.exempt_terms]

    def _find_missing_targets(
        self,
        comparison: Comparison,
        source_matches: list[TermMatch],
        unreplaced_matches: list[TermMatch],
    ) -> Iterator[Finding]:
        """Yield a finding for each source term that is gone from a pair, but has no target there.

        `source_matches` are the source terms in the source, and `unreplaced_matches` those that
        remain in the edit. Deleted sentences are not reported.
        """
        for paragraph, sentence_pairs in comparison.paragraphs:
            paragraph_matches = _select_matches(source_matches, paragraph.old)
            for pair in sentence_pairs:
                if not pair.new:
                    continue
                pair_matches = _select_matches(source_matches, pair.old)
                remaining_terms = {
                    match.term for match in _select_matches(unreplaced_matches, pair.new)
                }
                for term in dict.fromkeys(match.term for match in pair_matches):
                    if (
                        term not in remaining_terms
                        and self._is_target_missing(term, pair_matches, pair.new)
                        # The target term may have moved to another sentence of the paragraph.
                        and self._is_target_missing(term, paragraph_matches, paragraph.new)
                    ):
                        yield self._report_missing_target(term, pair, comparison.is_translated)

    def _is_target_missing(
        self, term: str, source_matches: Sequence[TermMatch], edit: SentenceRange
    ) -> bool:
        """Return whether `edit` has the target of `term` less often than `source_matches` need."""
        target_terms = self.glossary.target_terms
        required_count = sum(
            target_terms[match.term] == target_terms[term] for match in source_matches
        )
        return required_count > self._count_targets(term, edit)

    def _count_targets(self, term: str, edit: SentenceRange) -> int:
        """Return how often the target of the source term `term` occurs in `edit`, in any form."""
        text, text_range = edit.parent.tokenized, (edit.start, edit.end)
        return len(self.glossary.find_target_term(text, term, self._edit_dictionary, text_range))

    def _report_missing_target(self, term: str, pair: AlignedPair, is_translated: bool) -> Finding:
        """Return the finding for a `pair` whose edit has neither `term` nor its target term."""
        is_reworded = is_translated or not pair.is_similar
        permitted_by: Permissions = ()
        if is_reworded:  # The term may have been cut together with its clause.
            permitted_by = ("summary",) if is_translated else ("details",)
        may_be_pronoun = is_reworded and self._count_targets(term, pair.new) > 0
        may_be_present = self.glossary.has_approximate_target(
            pair.new.prose, term, self._edit_dictionary
        )
        is_certain = not (may_be_pronoun or may_be_present)
        violation = self._build_violation(term)
        return TermFinding(
            GLOSSARY, pair, violation.reason, permitted_by, is_certain, violation=violation
        )

    def _build_violation(self, term: str) -> RuleViolation:
        target_term = self.glossary.target_terms[term]
        reason = f"the glossary wants {quote_texts(target_term)}"
        if term != target_term:
            reason += f" in place of {quote_texts(term)}"
        return RuleViolation(GLOSSARY.name, reason, text=term)


TermRule = BannedWordsRule | GlossaryRule


def get_glossary(target_terms: Mapping[str, str]) -> Glossary:
    """Return the indexed glossary for these entries, from a cache if possible."""
    return _get_cached_glossary(tuple(target_terms), tuple(target_terms.values()))


# Many jobs have the same list, and one of 10,000 terms takes 50 ms to index.
@lru_cache(maxsize=32)
def _get_cached_glossary(source_terms: tuple[str, ...], target_terms: tuple[str, ...]) -> Glossary:
    return Glossary(dict(zip(source_terms, target_terms, strict=True)))


@lru_cache(maxsize=32)
def _get_cached_index(words: tuple[str, ...]) -> TermIndex:
    return TermIndex(words)


def _find_containing_pair(match: TermMatch, comparison: Comparison) -> AlignedPair:
    """Return the pair in whose edit `match` starts."""
    return next(pair for pair in comparison.pairs if pair.new.start <= match.start < pair.new.end)


def _select_matches(matches: Sequence[TermMatch], sentences: SentenceRange) -> Sequence[TermMatch]:
    """Return the sorted `matches` that start in `sentences`."""
    start_index = bisect_left(matches, sentences.start, key=attrgetter("start"))
    end_index = bisect_left(matches, sentences.end, key=attrgetter("start"))
    return matches[start_index:end_index]


def _quote_term(term: str) -> str:
    """Quote `term` for a prompt. Unlike `quote_texts`, this does not truncate."""
    return f"“{collapse_whitespace(term)}”"
