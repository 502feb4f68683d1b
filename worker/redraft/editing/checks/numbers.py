"""The `numbers` check: a reply changes the value or the unit of a number, an amount or a date.

A quantity is a number, a month or a weekday. It `is_spelled_out` if it is written in words, and
`is_ambiguous` if its word need not be a number, as with "one". Its `dimensions` are the kinds of
its possible units, such as "length". It is unmatched if the other side has no equal value.

A pair is some source sentences (`old`) aligned with their edit (`new`). It `is_similar` if only a
few words differ, and its `changes` are the offsets of those words. `prose` is a text with its
markup masked. A finding that is not certain can also occur in a correct edit. Its `permitted_by`
lists the step permissions that allow it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from rapidfuzz.distance import Levenshtein

from redraft.editing.checks.base import Check, Finding, describe_change, get_change_permissions
from redraft.editing.checks.fact_diff import diff_facts
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.protocol.checks import CheckName
from redraft.text.contacts import find_phone_candidates, skip_extension
from redraft.text.lexicon import get_lexicon
from redraft.text.names import is_similar_spelling
from redraft.text.quantities import (
    Quantity,
    Value,
    find_unmatched_quantities,
    has_different_number_contexts,
    is_converted,
    parse_quantities,
)
from redraft.text.ranges import RangeIndex
from redraft.text.words import Range

_MAX_COMPARED_QUANTITIES = 100  # Keeps the time linear in a sentence that is all numbers.
_MAX_LIST_MARKER_CHARS = 100
_LIST_MARKER = re.compile(r"[#*\s]*\d+(?:\.\d+)*[.):](?!\d)")
_UNIT_SYMBOLS = "$€£¥%"
_MAX_TRIVIAL_VALUE = 2
"""A number up to this can correspond to a word that is not a number, such as "both" or "too"."""
_MAX_TRIVIAL_TRANSLATED_VALUE = 12


def find_number_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report the numbers that were removed, added, replaced, swapped or given another unit."""
    pairs = comparison.pairs
    if comparison.is_translated:  # Only the alignment of its paragraphs is reliable.
        pairs = [paragraph for paragraph, _ in comparison.paragraphs]
    for pair, old_quantities, new_quantities, removed_quantities, added_quantities in diff_facts(
        comparison,
        pairs,
        extract_facts=parse_quantities,
        select_missing=lambda quantities, _, other_quantities: find_unmatched_quantities(
            quantities, other_quantities
        ),
        can_differ=partial(_can_numbers_differ, comparison),
    ):
        if comparison.is_translated:
            old_language, new_language = comparison.languages
            removed_quantities = _exclude_translated_quantities(
                removed_quantities, added_quantities, pair.new, new_quantities, new_language
            )
            added_quantities = _exclude_translated_quantities(
                added_quantities, removed_quantities, pair.old, old_quantities, old_language
            )
            yield from _find_changes_in_translation(pair, removed_quantities, added_quantities)
        elif removed_quantities or added_quantities:
            yield from _find_same_language_changes(pair, removed_quantities, added_quantities)
        yield from _find_changed_units(pair, old_quantities, new_quantities)
        yield from _find_swapped_numbers(pair, old_quantities, new_quantities)


def _can_numbers_differ(comparison: Comparison, pair: AlignedPair) -> bool:
    """Return False if a fast test shows that the numbers of `pair` and their context are equal."""
    if comparison.is_translated or not pair.differing_words.isascii():
        return True
    return has_different_number_contexts(*pair.changed_regions, comparison.languages[0])


def _find_same_language_changes(
    pair: AlignedPair, removed_quantities: list[Quantity], added_quantities: list[Quantity]
) -> Iterator[Finding]:
    """Report the unmatched quantities of `pair`. Parts of a phone number are a separate finding.

    Ambiguous words count only if one directly replaces another quantity. A removal or an addition
    of number words alone is ignored if they are trivial or only respelled.
    """
    if not (pair.is_similar and _is_direct_replacement(pair, removed_quantities, added_quantities)):
        removed_quantities = [
            quantity for quantity in removed_quantities if not quantity.is_ambiguous
        ]
        added_quantities = [quantity for quantity in added_quantities if not quantity.is_ambiguous]
    phone_parts, removed_quantities = _partition_phone_parts(removed_quantities, pair.old.prose)
    if phone_parts:
        finding = _report_quantities(pair, phone_parts, added_quantities, is_certain=True)
        yield replace(finding, permitted_by=("phones", *finding.permitted_by))
        # The remaining digits of a partly masked phone number are not an addition.
        added_quantities = [
            quantity
            for quantity in added_quantities
            if _get_prose(pair.new, quantity) not in pair.old.prose
        ]
    changed_quantities = (*removed_quantities, *added_quantities)
    has_digits = any(not quantity.is_spelled_out for quantity in changed_quantities)
    if removed_quantities and added_quantities:
        # Digits with a stray space, as in "2 0", may have been joined or spelled out.
        is_respaced = len(removed_quantities) != len(added_quantities) and (
            any(quantity.is_spelled_out for quantity in changed_quantities)
            or _sort_digits(pair.old.prose) == _sort_digits(pair.new.prose)
        )
        yield _report_quantities(
            pair, removed_quantities, added_quantities, is_certain=not is_respaced
        )
        return
    side, other_range = (pair.old, pair.new) if removed_quantities else (pair.new, pair.old)
    if has_digits or any(
        _is_significant(quantity) and not _is_respelled(quantity, side, other_range)
        for quantity in changed_quantities
    ):
        is_list_marker = len(removed_quantities) == 1 and _is_list_marker(
            removed_quantities[0], pair.old.text
        )
        yield _report_quantities(
            pair, removed_quantities, added_quantities, is_certain=has_digits and not is_list_marker
        )


def _partition_phone_parts(
    quantities: list[Quantity], prose: str
) -> tuple[list[Quantity], list[Quantity]]:
    """Return the `quantities` that are part of a phone number in `prose`, and the others."""
    candidates = find_phone_candidates(prose) if quantities else ()
    phone_ranges = RangeIndex((start, skip_extension(prose, end)) for start, end in candidates)
    phone_parts, other_quantities = [], []
    for quantity in quantities:
        if phone_ranges.overlaps(quantity.start, quantity.start + 1):
            phone_parts.append(quantity)
        else:
            other_quantities.append(quantity)
    return phone_parts, other_quantities


def _exclude_translated_quantities(
    quantities: list[Quantity],
    replacements: list[Quantity],
    other_range: SentenceRange,
    other_quantities: list[Quantity],
    other_language: str,
) -> list[Quantity]:
    """Return the `quantities` that `other_range` has neither in another unit nor in words.

    `replacements` are the unmatched quantities of `other_range`. If one of them is in digits, it
    probably replaced a number, so words that only resemble that number are not accepted.
    """
    conversion_candidates = other_quantities[:_MAX_COMPARED_QUANTITIES]
    quantities = [
        quantity for quantity in quantities if not is_converted(quantity, conversion_candidates)
    ]
    if any(not replacement.is_spelled_out for replacement in replacements):
        return quantities
    has_number_stem = cache(get_lexicon(other_language).has_number_stem)
    return [
        quantity
        for quantity in quantities
        if not any(
            has_number_stem(value, other_range.prose)
            for value in (*quantity.values, *quantity.parts)
        )
    ]


def _find_changes_in_translation(
    pair: AlignedPair, removed_quantities: list[Quantity], added_quantities: list[Quantity]
) -> Iterator[Finding]:
    """Report changed digits, months and weekdays.

    Other number words are no evidence by themselves, because a translation often inflects them
    beyond recognition or replaces them by an idiom.
    """
    for old_quantity in removed_quantities:
        if old_quantity.is_spelled_out and (
            dates := [
                new_quantity
                for new_quantity in added_quantities
                if _are_date_names(old_quantity, new_quantity)
            ]
        ):
            yield _report_quantities(pair, [old_quantity], dates, is_certain=False)
    removed_digits, added_digits = (
        _select_digits(removed_quantities),
        _select_digits(added_quantities),
    )
    removed_words, added_words = (
        _select_number_words(removed_quantities),
        _select_number_words(added_quantities),
    )
    if removed_digits and added_digits:
        is_certain = _is_copying_error(pair, removed_digits, added_digits)
        yield _report_quantities(pair, removed_digits, added_digits, is_certain=is_certain)
    elif removed_digits:
        yield _report_quantities(pair, removed_digits, added_words, is_certain=False)
    elif added_digits and (
        removed_words
        or any(
            _is_significant(new_quantity, _MAX_TRIVIAL_TRANSLATED_VALUE)
            for new_quantity in added_digits
        )
    ):
        yield _report_quantities(pair, removed_words, added_digits, is_certain=False)


def _select_digits(quantities: list[Quantity]) -> list[Quantity]:
    return [quantity for quantity in quantities if not quantity.is_spelled_out]


def _select_number_words(quantities: list[Quantity]) -> list[Quantity]:
    """Return the `quantities` that are spelled out and not ambiguous."""
    return [
        quantity for quantity in quantities if quantity.is_spelled_out and not quantity.is_ambiguous
    ]


def _is_copying_error(
    pair: AlignedPair, removed_quantities: list[Quantity], added_quantities: list[Quantity]
) -> bool:
    """Return whether a single number changed in one digit or in its scale, as no idiom does."""
    if (
        len(removed_quantities) + len(added_quantities) > 2
        or removed_quantities[0].dimensions != added_quantities[0].dimensions
    ):
        return False
    old_digits = re.sub(r"\D", "", _get_prose(pair.old, removed_quantities[0])).strip("0")
    new_digits = re.sub(r"\D", "", _get_prose(pair.new, added_quantities[0])).strip("0")
    return Levenshtein.distance(old_digits, new_digits, score_cutoff=1) <= 1


def _are_date_names(old_quantity: Quantity, new_quantity: Quantity) -> bool:
    """Return whether both are months, or both are weekdays."""
    return bool(old_quantity.dimensions & new_quantity.dimensions & {"month", "weekday"})


def _is_direct_replacement(
    pair: AlignedPair, removed_quantities: list[Quantity], added_quantities: list[Quantity]
) -> bool:
    """Return whether one change of the diff replaces exactly a removed by an added quantity."""
    old_ranges = {
        pair.old.to_absolute_range(old_quantity.start, old_quantity.end)
        for old_quantity in removed_quantities
    }
    new_ranges = {
        pair.new.to_absolute_range(new_quantity.start, new_quantity.end)
        for new_quantity in added_quantities
    }
    return any(
        (old_start, old_end) in old_ranges and (new_start, new_end) in new_ranges
        for old_start, old_end, new_start, new_end in pair.changes
    )


def _is_respelled(quantity: Quantity, side: SentenceRange, other_range: SentenceRange) -> bool:
    """Return whether a word that only `other_range` has resembles this number word of `side`."""
    number_word = _get_prose(side, quantity)
    return any(
        is_similar_spelling(number_word, word)
        for word in other_range.words
        if word not in side.words
    )


def _is_significant(quantity: Quantity, max_trivial_value: int = _MAX_TRIVIAL_VALUE) -> bool:
    """Return whether `quantity` exceeds `max_trivial_value`, or is a number word with a unit.

    A value that is a string, such as a weekday or digits with leading zeros, is significant too.
    """
    is_large = any(isinstance(value, str) or value > max_trivial_value for value in quantity.values)
    return is_large or (quantity.is_spelled_out and bool(quantity.units))


def _find_changed_units(
    pair: AlignedPair, old_quantities: list[Quantity], new_quantities: list[Quantity]
) -> Iterator[Finding]:
    """Report each number that keeps its value but changes its unit or loses its unit symbol."""
    new_by_value: dict[Value, list[Quantity]] = {}
    for new_quantity in new_quantities:
        for value in new_quantity.values:
            new_by_value.setdefault(value, []).append(new_quantity)
    edit_has_units = any(new_quantity.units for new_quantity in new_quantities)
    for old_quantity in old_quantities:
        if not old_quantity.units or old_quantity.is_ambiguous:
            continue
        equal_quantities = [
            new_quantity
            for value in old_quantity.values
            for new_quantity in new_by_value.get(value, ())[:_MAX_COMPARED_QUANTITIES]
        ]
        if not equal_quantities:
            continue
        if all(
            _has_different_unit(pair, old_quantity, new_quantity)
            for new_quantity in equal_quantities
        ):
            is_certain = not is_converted(old_quantity, new_quantities[:_MAX_COMPARED_QUANTITIES])
        elif pair.is_similar and not edit_has_units and _has_lost_unit_symbol(pair, old_quantity):
            is_certain = True
        else:
            continue
        yield _report_quantities(
            pair, [old_quantity], equal_quantities[:1], is_certain=is_certain, includes_units=True
        )


def _has_different_unit(pair: AlignedPair, old_quantity: Quantity, new_quantity: Quantity) -> bool:
    """Return whether both quantities have comparable units, and share none.

    Units are comparable if they have a common dimension, or if `pair.is_similar`.
    """
    is_comparable = old_quantity.dimensions & new_quantity.dimensions or (
        pair.is_similar and new_quantity.units
    )
    return bool(is_comparable) and old_quantity.units.isdisjoint(new_quantity.units)


def _has_lost_unit_symbol(pair: AlignedPair, old_quantity: Quantity) -> bool:
    """Return whether a symbol such as "$" next to `old_quantity` occurs nowhere in the edit."""
    context = pair.old.prose[max(0, old_quantity.start - 1) : old_quantity.end + 1]
    return any(symbol in context and symbol not in pair.new.prose for symbol in _UNIT_SYMBOLS)


def _find_swapped_numbers(
    pair: AlignedPair, old_quantities: list[Quantity], new_quantities: list[Quantity]
) -> Iterator[Finding]:
    """Report numbers that exchanged positions while the words around them stayed."""
    old_digits, new_digits = _select_digits(old_quantities), _select_digits(new_quantities)
    if not pair.is_similar or len(old_digits) != len(new_digits):
        return
    if find_unmatched_quantities(old_digits, new_digits):
        return
    mismatches = [
        (old_quantity, new_quantity)
        for old_quantity, new_quantity in zip(old_digits, new_digits, strict=True)
        if find_unmatched_quantities([old_quantity], [new_quantity])
    ]
    removed_quantities, added_quantities = (
        [old_quantity for old_quantity, _ in mismatches],
        [new_quantity for _, new_quantity in mismatches],
    )
    if mismatches and _is_direct_replacement(pair, removed_quantities[:1], added_quantities[:1]):
        yield _report_quantities(pair, removed_quantities, added_quantities, is_certain=True)


def _is_list_marker(quantity: Quantity, text: str) -> bool:
    """Return whether `quantity` numbers a list item or a heading, as in "2." or "## 2.1)"."""
    search_start = max(0, quantity.start - _MAX_LIST_MARKER_CHARS)
    line_start = text.rfind("\n", search_start, quantity.start) + 1
    if search_start and not line_start:
        return False
    marker = _LIST_MARKER.match(text, line_start, quantity.end + _MAX_LIST_MARKER_CHARS)
    return bool(marker and marker.end() >= quantity.end)


def _get_prose(side: SentenceRange, quantity: Quantity) -> str:
    return side.prose[quantity.start : quantity.end]


def _sort_digits(text: str) -> list[str]:
    return sorted(filter(str.isdecimal, text))


def _report_quantities(
    pair: AlignedPair,
    removed_quantities: list[Quantity],
    added_quantities: list[Quantity],
    *,
    is_certain: bool,
    includes_units: bool = False,
) -> Finding:
    """Return the finding. With `includes_units`, its reason and its repair cover the units too.

    Only a certain finding has a repair, which reverts the changed words. A step that may change the
    layout may also add or remove list markers.
    """
    removed_texts, old_ranges = _locate_quantities(removed_quantities, pair.old, includes_units)
    added_texts, new_ranges = _locate_quantities(added_quantities, pair.new, includes_units)
    permitted_by = get_change_permissions(
        NUMBERS, is_removed=bool(removed_quantities), is_added=bool(added_quantities)
    )
    text = pair.old.text if removed_quantities else pair.new.text
    if not (removed_quantities and added_quantities) and all(
        _is_list_marker(quantity, text) for quantity in removed_quantities or added_quantities
    ):
        permitted_by = ("layout", *permitted_by)
    return NUMBERS.create_finding(
        pair,
        describe_change(removed_texts, added_texts),
        permitted_by=permitted_by,
        is_certain=is_certain,
        repair=pair.build_revert_edits(old_ranges, new_ranges) if is_certain else [],
        added_texts=added_texts,
    )


def _locate_quantities(
    quantities: list[Quantity], side: SentenceRange, includes_units: bool
) -> tuple[list[str], list[Range]]:
    """Return the text of each quantity, and its absolute range with one character for a sign."""
    texts, ranges = [], []
    for quantity in quantities:
        start, end = quantity.range_with_unit if includes_units else (quantity.start, quantity.end)
        texts.append(side.text[start:end])
        ranges.append(side.to_absolute_range(max(0, start - 1), end))
    return texts, ranges


def _is_number_replacement(finding: Finding) -> bool:
    """Return whether a number that is not a phone number was replaced by another.

    Every other finding has further permissions. Only a replacement is safe to quote, because a
    removed number may be what the step was meant to hide.
    """
    return finding.permitted_by == NUMBERS.permitted_by


NUMBERS = Check(
    name=CheckName.NUMBERS,
    find=find_number_changes,
    permitted_by=("numbers", "replaces"),
    if_named_in_instruction="permit",
    permitted_message="a number was added, removed or changed",
    keeps_reason_if_permitted=_is_number_replacement,
    doubt_waived_by="details",
    can_repair_rewording=False,
    retry_hint="Keep every number and unit as it is.",
    hint_requires_declared_step=True,
)
