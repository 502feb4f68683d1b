"""The `negation` and `hedge` checks: a reply adds or removes "not", or removes a word like "may".

They apply only to untranslated text that is in English or in an undetected language.

A pair is some source sentences (`old`) aligned with their edit (`new`). It `is_similar` if only a
few words differ. Its `changes` are the offsets of the differing words, and its `changed_regions`
are each side's text from the first change to the last, with some context. `prose` is a text with
its markup masked, and `features` are the prefixes and suffixes of its words. A finding that is not
certain can also occur in a correct edit.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding, describe_change
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.editing.steps.permissions import Permissions
from redraft.protocol.checks import CheckName
from redraft.text import english
from redraft.text.names import is_similar_spelling
from redraft.text.words import Edit


def find_polarity_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report the changed negations and removed hedges of an English edit."""
    if comparison.is_translated or comparison.languages[0] not in ("en", ""):
        return
    for pair in comparison.changed_pairs:
        if pair.old and pair.new:
            yield from _find_changed_negation(pair)
            yield from _find_removed_hedge(pair)


def _find_changed_negation(pair: AlignedPair) -> Iterator[Finding]:
    """Report a change in the number of negations, unless the edit implies the same negation."""
    old_region, new_region = pair.changed_regions
    if len(english.find_negations(old_region)) == len(english.find_negations(new_region)):
        return
    old_negations = english.find_negations(pair.old.prose)
    new_negations = english.find_negations(pair.new.prose)
    is_removed = len(old_negations) > len(new_negations)
    negated_range, other_range = (pair.old, pair.new) if is_removed else (pair.new, pair.old)
    if _has_misspelled_negation({*old_negations} ^ {*new_negations}, negated_range, other_range):
        return
    repair = _build_negation_repair(pair, is_removed=is_removed) if pair.is_similar else []
    # If both sides are negated, the edit may have corrected a double negative or joined clauses.
    are_both_negated = bool(old_negations and new_negations)
    if not repair and (
        are_both_negated
        or english.has_implied_negation(other_range.prose.lower(), negated_range.prose.lower())
    ):
        return
    is_unrelated_negative = bool(new_negations) and pair.old.features.isdisjoint(
        feature for feature in pair.new.features if len(feature) > 3
    )
    is_certain = (bool(repair) and not are_both_negated) or is_unrelated_negative
    permitted_by: Permissions = NEGATION.permitted_by
    if not repair:  # The negation may belong to a clause that was added or cut.
        permitted_by = ("invented" if new_negations else "details", *permitted_by)
    # "Not until X" can become "only after X", which changes other words too.
    can_be_inverted = len(pair.changes) > len(repair) > 0 and english.has_condition(pair.old.prose)
    yield NEGATION.create_finding(
        pair,
        f"the model {'lost' if is_removed else 'added'} a negation, which may reverse the meaning",
        permitted_by=permitted_by,
        is_certain=is_certain,
        repair=repair if is_certain else [],
        is_plausible_in_rewording=bool(can_be_inverted),
    )


def _has_misspelled_negation(
    negations: set[str], negated_range: SentenceRange, other_range: SentenceRange
) -> bool:
    """Return whether a word that only `other_range` has is a misspelling of one of `negations`."""
    unshared_words = set(other_range.words) - set(negated_range.words)
    return any(
        len(negation) > 3 and is_similar_spelling(negation, word)
        for negation in negations
        for word in unshared_words
        if english.extract_content_prefixes(word) and negation[-1] in word[-2:]
    )


def _build_negation_repair(pair: AlignedPair, *, is_removed: bool) -> list[Edit]:
    """Return an edit that reverts each change that consists of a negation and nothing else.

    `is_removed` selects the changes that removed a negation, or else those that added one.
    """
    repair = []
    for old_start, old_end, new_start, new_end in pair.changes:
        old_words = _extend_to_spaces(pair.old.parent.prose, old_start, old_end)
        new_words = _extend_to_spaces(pair.new.parent.prose, new_start, new_end)
        negated_words, other_words = (
            (old_words, new_words) if is_removed else (new_words, old_words)
        )
        if len(english.find_negations(negated_words)) <= len(english.find_negations(other_words)):
            continue
        if english.extract_content_prefixes(negated_words) == english.extract_content_prefixes(
            other_words
        ):
            repair.append((new_start, new_end, pair.old.parent.text[old_start:old_end]))
    return repair


def _extend_to_spaces(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` extended to whole words. A change can cover part of "isn't"."""
    return text[max(0, text.rfind(" ", 0, start)) : max(end, text.find(" ", end))]


def _find_removed_hedge(pair: AlignedPair) -> Iterator[Finding]:
    """Report a source with a hedge such as "may" whose edit has no hedge."""
    old_region, _ = pair.changed_regions
    if not any(english.find_hedges(old_region)) or english.is_hedged(pair.new.prose):
        return
    if "many" in pair.new.words and "many" not in pair.old.words:  # "may" was a typo for it.
        return
    hedges = list(english.find_hedges(pair.old.prose))
    hedge_ranges = [pair.old.to_absolute_range(*hedge.span()) for hedge in hedges]
    removal = describe_change([hedge[0] for hedge in hedges], [])
    yield HEDGE.create_finding(
        pair,
        f"{removal}, which makes the sentence sound certain",
        is_certain=pair.is_similar or "will" in pair.new.words,
        repair=pair.build_revert_edits(hedge_ranges),
    )


NEGATION = Check(
    name=CheckName.NEGATION,
    find=find_polarity_changes,
    permitted_by=("meaning",),
    can_repair_rewording=False,
    retry_hint="Keep the meaning as it is.",
    hint_requires_declared_step=True,
)
HEDGE = Check(
    name=CheckName.HEDGE,
    find=find_polarity_changes,
    permitted_by=("meaning",),
    can_repair_rewording=False,
    retry_hint="Keep the meaning as it is.",
    hint_requires_declared_step=True,
)
