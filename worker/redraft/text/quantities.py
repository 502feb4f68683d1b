"""Parsing numbers, amounts, dates and times into values that are comparable across languages.

A scale is a multiplier word such as "hundred" or "million". A unit is a CLDR id such as
`length-mile`, and its dimension is the first part of the id.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import product

import regex
from babel.numbers import get_decimal_symbol, get_group_symbol

from redraft.text.language import get_locale
from redraft.text.lexicon import TOKEN, UNSPACED_NUMBER_SCRIPTS, get_lexicon
from redraft.text.units import get_dimension, is_conversion
from redraft.text.words import Range

Value = Decimal | int | str
"""A string represents a non-numeric value, such as a weekday or digits with leading zeros."""

_NON_DIGIT = regex.compile(r"\D")
_SIMPLE_TOKEN = re.compile(r"[^\W\d_]++|-?\d(?:[\d.,]*\d)?|\S")
_UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED_NUMBER_SCRIPTS}]")
# For each language, a locale whose decimal and grouping separators differ from the defaults.
_ALTERNATIVE_LOCALES = {"es": "es-419", "de": "de-CH", "it": "it-CH"}
_MAX_NUMBER_TOKENS = 40
_MAX_ADDEND_DIGITS = 40
_MAX_NUMERAL_LENGTH = 4000
"""A longer numeral is compared as text, because arithmetic on it would overflow."""
_MAX_RANGE_SEPARATOR_LENGTH = 5
"""The maximum length of the separator in a range, such as " to " in "5 to 7 million"."""
_MAX_RANGE_DASH_LENGTH = 3


@dataclass(slots=True)
class Quantity:
    """A number, a month or a weekday at `start:end` of a text, with its optional unit."""

    start: int
    end: int
    values: set[Value]
    """Every possible interpretation: "5 pm" is 5 or 17."""
    parts: list[Value] = field(default_factory=list)
    """Values that together are equivalent: 17 and 30 for "17.30", or 90 for the year 1990."""
    units: frozenset[str] = frozenset()
    """The CLDR id of each unit that the adjacent word or symbol can denote."""
    unit_range: Range | None = None
    is_spelled_out: bool = False
    is_ambiguous: bool = False
    """Whether the word also has meanings that are not numbers, as "one" and "second" do."""

    @property
    def range_with_unit(self) -> Range:
        unit_start, unit_end = self.unit_range or (self.start, self.end)
        return min(unit_start, self.start), max(unit_end, self.end)

    @property
    def dimensions(self) -> set[str]:
        return set(map(get_dimension, self.units))


def parse_quantities(text: str, language: str) -> list[Quantity]:
    """Return the quantities of `text` in order, parsed by the conventions of `language`."""
    return list(_QuantityParser(text, language).iter_quantities())


def find_unmatched_quantities(
    quantities: Iterable[Quantity], other_quantities: list[Quantity]
) -> list[Quantity]:
    """Return the `quantities` that match none of `other_quantities`, by value or by `parts`."""
    complete_values = {
        value for other_quantity in other_quantities for value in other_quantity.values
    }
    all_values = complete_values.union(
        *(other_quantity.parts for other_quantity in other_quantities)
    )
    return [
        quantity
        for quantity in quantities
        if quantity.values.isdisjoint(all_values)
        and not (quantity.parts and complete_values.issuperset(quantity.parts))
    ]


def is_converted(quantity: Quantity, other_quantities: list[Quantity]) -> bool:
    """Return whether one of `other_quantities` approximately equals `quantity` in another unit.

    An amount in a customary unit also matches its metric value with no recognized unit.
    """
    return any(
        is_conversion(float(source_value), source_unit, float(target_value), target.units)
        for other_quantity in other_quantities
        for source, target in ((quantity, other_quantity), (other_quantity, quantity))
        for source_value, source_unit, target_value in product(
            source.values, source.units, target.values
        )
        if not (isinstance(source_value, str) or isinstance(target_value, str))
    )


def has_different_number_contexts(old_text: str, new_text: str, language: str) -> bool:
    """Return whether the numbers of two texts, or the tokens around them, differ.

    Callers use this fast test to skip `parse_quantities`. The texts' script must have spaces.
    """
    initial_tokens = get_lexicon(language).initial_tokens

    def extract_number_contexts(text: str) -> list[list[str]]:
        tokens = _SIMPLE_TOKEN.findall(text.lower())
        return [
            tokens[max(0, index - 2) : index + 4]
            for index, token in enumerate(tokens)
            if token in initial_tokens or token[-1].isdecimal()
        ]

    return extract_number_contexts(old_text) != extract_number_contexts(new_text)


class _QuantityParser:
    """Parses one text from left to right. `start`, `end` and `index` are token indexes here."""

    def __init__(self, text: str, language: str) -> None:
        self._text = text
        self._language = language
        self._lexicon = get_lexicon(language)
        self._token_matches = list(TOKEN.finditer(text, concurrent=False))
        self._tokens = [match[0].lower() for match in self._token_matches]

    def iter_quantities(self) -> Iterator[Quantity]:
        initial_tokens, end = self._lexicon.initial_tokens, 0
        previous_quantity: Quantity | None = None
        for start, token in enumerate(self._tokens):
            if (token in initial_tokens or token[0].isdecimal()) and start >= end:
                end, quantities = self._parse_number(start, previous_quantity) or self._parse_word(
                    start
                )
                if quantities:
                    yield from quantities
                    previous_quantity = quantities[-1]

    def _parse_word(self, start: int) -> tuple[int, list[Quantity]]:
        """Parse a month, a weekday or an ordinal. Return its end and the quantity, if any."""
        end, date = self._lexicon.dates.match_phrase(self._tokens, start)
        # In English, lower-case "may" and "march" are not months.
        if date and (
            self._token_matches[start][0][0].isupper() or self._language not in ("en", "")
        ):
            dimension, number = date
            value = number if dimension == "month" else f"{dimension} {number}"
            units = frozenset({f"{dimension}-{number}"})
            text_range = self._get_text_range(start, end)
            return end, [Quantity(*text_range, {value}, units=units, is_spelled_out=True)]
        end, ordinal = self._lexicon.ordinals.match_phrase(self._tokens, start)
        if ordinal is None:
            return start, []
        text_range = self._get_text_range(start, end)
        return end, [Quantity(*text_range, {ordinal}, is_spelled_out=True, is_ambiguous=True)]

    def _parse_number(
        self, start: int, previous_quantity: Quantity | None
    ) -> tuple[int, list[Quantity]] | None:
        """Parse a cardinal in digits or in words. Return its end and its quantities, or None.

        Digits that are not one valid number, such as a date or a version, give one quantity per
        group. `previous_quantity` is modified if it starts a range that this number ends.
        """
        token = self._tokens[start]
        if token == "00" and start and self._tokens[start - 1] in (":", "h"):
            return None  # "17:00" must equal "5 pm", which has no minutes.
        if len(token) > _MAX_NUMERAL_LENGTH:
            return start + 1, [Quantity(*self._get_text_range(start, start + 1), {token})]
        is_spelled_out = not token[0].isdecimal()
        values, parts = ([], []) if is_spelled_out else _parse_numeral(token, self._language)
        if not (is_spelled_out or values):  # A date, a version or a list.
            text_range = self._get_text_range(start, start + 1)
            return start + 1, [Quantity(*text_range, {part}) for part in parts]
        end, addends, scale = self._parse_addends(start, values[0] if values else None)
        if not addends:
            return None
        text_range = self._get_text_range(start, end)
        quantity = Quantity(*text_range, {sum(addends)}, is_spelled_out=is_spelled_out)
        quantity.values.update(value * scale for value in values[1:])
        if len(addends) > 1:
            quantity.parts = [*addends]
        elif end == start + 1:
            quantity.parts = parts
        quantity.is_ambiguous = is_spelled_out and (
            addends == [1] or bool(_UNSPACED_CHARACTER.match(token))
        )
        self._add_unit(quantity, start, end)
        if scale > 1 and len(self._tokens[end - 1]) == 1 and not quantity.units:
            _, units = self._lexicon.units.match_phrase(self._tokens, end - 1)
            if units is not None:  # "5m" can be 5 million or 5 metres.
                quantity.values.update(values)
                quantity.units = units
        elif token[0] == "0" and len(token) > 2 and token.isdecimal():
            quantity.values = {token}  # Leading zeros are significant, as in a phone number.
        if previous_quantity:
            _extend_range_start(previous_quantity, quantity, scale)
        if (
            "duration-century" in quantity.units
        ):  # The 19th century is "the 1800s" in some languages.
            quantity.parts = [(addends[0] - 1) * 100]
        self._add_time_values(quantity, end)
        self._apply_sign(quantity, start, previous_quantity)
        return end, [quantity]

    def _parse_addends(
        self, start: int, numeral_value: Decimal | None
    ) -> tuple[int, list[Decimal], int]:
        """Parse "two million five hundred" into the addends 2,000,000 and 500.

        `numeral_value` is the value of the token at `start`, if it is written in digits. Returns
        the end of the number, its addends and its first scale (1 if it has none).
        """
        lexicon, tokens = self._lexicon, self._tokens
        addends = [] if numeral_value is None else [numeral_value]
        end, first_scale = start + len(addends), 1
        addend_limit = 0  # The next addend must be less than this limit.
        while end < len(tokens):
            index = end + 1 if addends and tokens[end] in lexicon.connectors else end
            match_scale = lexicon.match_inflected_scale if addends else lexicon.scales.match_phrase
            scale_end, scale = match_scale(tokens, index)
            number_end, number = lexicon.numbers.match_phrase(tokens, index)
            if not addends and scale and tokens[index].isascii() and len(tokens[index]) < 4:
                scale = None  # "k" and "bn" are numbers only after a multiplier.
            if scale and scale_end >= number_end and end - start < _MAX_NUMBER_TOKENS:
                multiplier = addends.pop() if addends else Decimal(1)
                while addends and addends[-1] < scale:
                    multiplier += addends.pop()
                addends.append(multiplier * scale)
                end, addend_limit = scale_end, scale
                if first_scale == 1:
                    first_scale = scale
                continue
            if addend_limit and index < len(tokens) and tokens[index].isdecimal():
                # Digits continue a number only after a scale in an unspaced script: "1万5000".
                if not _UNSPACED_CHARACTER.match(tokens[index - 1]):
                    break
                number_end, number = index + 1, int(tokens[index][:_MAX_ADDEND_DIGITS])
            if number is None or (addends and not 0 < number < addend_limit):
                break
            addends.append(Decimal(number))
            end = number_end
            # A word for a multiple of 100, such as Spanish "doscientos", can precede tens and ones.
            addend_limit = 100 if number >= 200 and number % 100 == 0 else 0
        return end, addends, first_scale

    def _add_unit(self, quantity: Quantity, start: int, end: int) -> None:
        """Set the unit of `quantity` from the token before `start` or the phrase at `end`."""
        unit_table, tokens = self._lexicon.units, self._tokens
        unit_start = end + 1 if tokens[end : end + 1] in (["-"], ["th"], ["st"]) else end
        unit_end, following_units = unit_table.match_phrase(tokens, unit_start)
        preceding_units = unit_table.get(tokens[start - 1]) if start else None
        belongs_to_previous_number = start > 1 and tokens[start - 2][0].isdecimal()
        # A symbol such as "$" precedes its number, and a code such as "USD" can.
        can_be_prefix = not tokens[start - 1].isalpha() or (
            self._token_matches[start - 1][0].isupper() and not following_units
        )
        if preceding_units and can_be_prefix and not belongs_to_previous_number:
            quantity.units = preceding_units
            quantity.unit_range = self._get_text_range(start - 1, start)
        elif following_units:
            quantity.units = following_units
            quantity.unit_range = self._get_text_range(end, unit_end)

    def _add_time_values(self, quantity: Quantity, end: int) -> None:
        """If `quantity` can be an hour, add its equivalent on the 12-hour or the 24-hour clock.

        `end` is the token after the number. A unit after the minutes, as in "5:30 pm", becomes the
        unit of `quantity`.
        """
        tokens = self._tokens
        has_minutes = tokens[end : end + 1] in ([":"], ["h"]) and self._is_two_digits(end + 1)
        if has_minutes and (period_units := self._lexicon.units.match_phrase(tokens, end + 2)[1]):
            quantity.units, quantity.unit_range = period_units, self._get_text_range(end, end + 3)
        hour = (quantity.parts or list(quantity.values))[0]
        if isinstance(hour, str) or hour > 24:
            return
        if "period" in quantity.dimensions:
            quantity.values.add(hour % 12 + (12 if "period-pm" in quantity.units else 0))
        elif hour > 12 and has_minutes and not quantity.parts:
            quantity.parts = [hour - 12]

    def _is_two_digits(self, index: int) -> bool:
        tokens = self._tokens
        return index < len(tokens) and len(tokens[index]) == 2 and tokens[index].isdecimal()

    def _apply_sign(
        self, quantity: Quantity, start: int, previous_quantity: Quantity | None
    ) -> None:
        """Negate the values of `quantity` if a minus sign or a word for "minus" precedes it.

        After a word other than "minus" itself, the values of both signs are kept.
        """
        negated_values = {value if isinstance(value, str) else -value for value in quantity.values}
        preceding_token = self._tokens[start - 1] if start else ""
        if self._has_minus_sign(start, previous_quantity):
            quantity.values, quantity.parts = negated_values, []
        elif preceding_token == "minus":
            quantity.values = negated_values
        elif preceding_token in self._lexicon.minus_words:
            # The word can have another meaning: French "au moins" is "at least".
            quantity.values = negated_values | quantity.values

    def _has_minus_sign(self, start: int, previous_quantity: Quantity | None) -> bool:
        """Return whether a minus sign precedes the token `start`, but not the dash in "5-7"."""
        offset = self._token_matches[start].start()
        if previous_quantity and offset - previous_quantity.end <= _MAX_RANGE_DASH_LENGTH:
            return False
        prefix = self._text[max(0, offset - 4) : offset].rstrip("$€£¥")
        return prefix.endswith(("-", "−")) and prefix[-2:-1] in ("", " ", "\n", "(", "\xa0")

    def _get_text_range(self, start: int, end: int) -> Range:
        """Return the character offsets of the tokens `start:end`."""
        return self._token_matches[start].start(), self._token_matches[end - 1].end()


def _extend_range_start(previous_quantity: Quantity, quantity: Quantity, scale: int) -> None:
    """Modify `previous_quantity` if it starts a range such as "5 to 7 million".

    Each of its values below 1000 gets an alternative that is multiplied by `scale`. If it is in
    digits, it also gets the units of `quantity`. Any nearby previous quantity without a unit is
    assumed to start a range.
    """
    if (
        quantity.start - previous_quantity.end > _MAX_RANGE_SEPARATOR_LENGTH
        or previous_quantity.units
    ):
        return
    previous_quantity.values |= {
        value * scale
        for value in previous_quantity.values
        if not isinstance(value, str) and value < 1000
    }
    if not previous_quantity.is_spelled_out:
        previous_quantity.units = quantity.units


def _parse_numeral(numeral: str, language: str) -> tuple[list[Decimal], list[Value]]:
    """Return the possible values of a run of digits and separators, and its `Quantity.parts`.

    There are no values if the separators fit neither an integer nor a decimal, as in "1.2.3".
    """
    numeral = numeral.replace("٫", ".").replace("٬", "'")
    groups, separators = _NON_DIGIT.split(numeral), _NON_DIGIT.findall(numeral)
    if not separators:
        is_year = len(numeral) == 4 and 1900 <= int(numeral) < 2100
        return [Decimal(numeral)], [int(numeral) % 100] if is_year else []
    last_separator = separators[-1]
    is_integer = len(set(separators)) == 1 and _is_valid_grouping(groups)
    is_decimal = (
        last_separator in ".,"
        and last_separator not in separators[:-1]
        and _is_valid_grouping(groups[:-1])
    )
    if is_integer and is_decimal:  # "1,250" depends on the language.
        decimal_symbols, group_symbols = _get_number_symbols(language)
        is_integer = last_separator in group_symbols or last_separator not in decimal_symbols
        is_decimal = last_separator in decimal_symbols or last_separator not in group_symbols
    values = []
    if is_integer:
        values.append(Decimal("".join(groups)))
    if is_decimal:
        values.append(Decimal(f"{''.join(groups[:-1])}.{groups[-1]}"))
    parts: list[Value] = [Decimal(group) for group in groups]
    if last_separator == "." and _is_time_of_day(groups):
        return values, [part for part in parts if part]
    return values, parts if not values or last_separator.isspace() else []


def _is_valid_grouping(groups: list[str]) -> bool:
    """Return whether the digit `groups` form one integer, as in 100,000 or the Indian 1,00,000."""
    if len(groups) == 1:
        return True
    first_group, *inner_groups, last_group = groups
    return (
        0 < len(first_group) < 4
        and int(first_group) > 0
        and all(len(group) in (2, 3) for group in inner_groups)
        and len(last_group) == 3
    )


def _is_time_of_day(groups: list[str]) -> bool:
    if len(groups) != 2:
        return False
    hours, minutes = groups
    return len(hours) < 3 and len(minutes) == 2 and int(hours) <= 24 and int(minutes) < 60


@cache
def _get_number_symbols(language: str) -> tuple[set[str], set[str]]:
    """Return the decimal separators and the grouping separators that `language` can use."""
    tags = (language, _ALTERNATIVE_LOCALES.get(language, language))
    locales = list(filter(None, map(get_locale, tags)))
    return set(map(get_decimal_symbol, locales)), set(map(get_group_symbol, locales))
