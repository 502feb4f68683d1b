"""A language's words for numbers, units, currencies and dates, from Unicode's CLDR."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import regex
from anyascii import anyascii
from babel import Locale
from propcache import cached_property
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from redraft.text.language import get_locale
from redraft.text.names import get_consonant_skeleton
from redraft.text.units import CURRENCIES, UNIT_SIZES
from redraft.text.words import INVISIBLE_SENTINEL, UNSPACED_SCRIPTS

UNSPACED_NUMBER_SCRIPTS = f"{UNSPACED_SCRIPTS}\uac00-\ud7a3"
"""Includes Hangul, because Korean has no space between a number and the word after it."""
TOKEN = regex.compile(
    r"\d+(?:[.,'’٫٬]\d+|(?<=\d{1,3})(?<!\d{4})[ \xa0\u202f\u2009]\d{3}(?!\d))*"
    rf"|[{UNSPACED_NUMBER_SCRIPTS}]|[^\W\d_{UNSPACED_NUMBER_SCRIPTS}]+"
    rf"|[^\s{INVISIBLE_SENTINEL}\xad]"
)
"""Matches a numeral with its separators, a word, or any other visible character."""
# Common English forms that CLDR does not list.
_INFORMAL_SCALES = {"mn": 10**6, "bn": 10**9, "tn": 10**12, "dozen": 12}
_INFORMAL_UNITS = {"lbs": "mass-pound", "kilo": "mass-kilogram", "kilos": "mass-kilogram"}
_TRANSLITERATED_SCALES = {
    get_consonant_skeleton("million"): 10**6,
    get_consonant_skeleton("billion"): 10**9,
}
_ROMAN_DIGITS = ["", *"i ii iii iv v vi vii viii ix".split()]
_SCALE_STEM_LENGTH = 6


class PhraseTable[T]:
    """A mapping from phrases to values, with longest-match lookup in a list of tokens."""

    def __init__(self) -> None:
        self.values_by_phrase: dict[tuple[str, ...], T] = {}
        self.max_lengths_by_first_token: dict[str, int] = {}

    def add(self, phrase: str, value: T) -> None:
        """Map `phrase` to `value`, replacing any earlier value. Case and final dots are ignored."""
        if tokens := _tokenize_phrase(phrase):
            self.values_by_phrase[tokens] = value
            max_lengths = self.max_lengths_by_first_token
            max_lengths[tokens[0]] = max(len(tokens), max_lengths.get(tokens[0], 0))

    def get(self, phrase: str) -> T | None:
        return self.values_by_phrase.get(_tokenize_phrase(phrase))

    def match_phrase(self, tokens: Sequence[str], start: int) -> tuple[int, T | None]:
        """Return the end index and the value of the longest phrase at `start`, or `start, None`.

        `tokens` must be in lower case.
        """
        if start >= len(tokens):
            return start, None
        max_length = self.max_lengths_by_first_token.get(tokens[start], 0)
        for end in range(min(len(tokens), start + max_length), start, -1):
            if (value := self.values_by_phrase.get(tuple(tokens[start:end]))) is not None:
                return end, value
        return start, None


def _tokenize_phrase(phrase: str) -> tuple[str, ...]:
    """Return the lower-case tokens of `phrase`, without soft hyphens and final full stops."""
    return tuple(TOKEN.findall(phrase.replace("\xad", "").lower().rstrip(".")))


class Lexicon:
    """The phrase tables of one language. Use `get_lexicon` to get a cached instance.

    A scale is a multiplier word such as "million". A language that CLDR does not have gets the
    English tables.
    """

    def __init__(self, language: str) -> None:
        self.numbers = PhraseTable[int]()
        self.ordinals = PhraseTable[int]()
        self.scales = PhraseTable[int]()
        """Multipliers, such as "hundred" and "million"."""
        self.dates = PhraseTable[tuple[str, int]]()
        """Month and weekday names. A value is "month" or "weekday", and the number."""
        self.connectors = {"-", "and"}
        """The tokens that can separate the parts of one number."""
        self.minus_words = {"minus"}
        self._scales_by_stem: dict[str, int] = {}
        self._locale = locale = get_locale(language) or Locale("en")
        self._add_scales(locale)
        self._add_dates(locale)
        with suppress(ValueError, RbnfError):  # Not every language has rules for spelling out.
            self._add_numbers(RbnfEngine.for_language(locale.language))
        self.initial_tokens = {
            token
            for table in (self.numbers, self.ordinals, self.scales, self.dates)
            for token in table.max_lengths_by_first_token
        }
        """Every token with which a spelled-out number or a date can start."""

    @cached_property
    def units(self) -> PhraseTable[frozenset[str]]:
        """The units that each name can denote, by CLDR id: `length-mile`, `currency-EUR`.

        The table is built lazily, because it takes longer than the other tables together, and only
        a text with a number needs it.
        """
        units = PhraseTable[frozenset[str]]()
        for name, unit in dict.fromkeys(_iter_unit_names(self._locale)):
            units.add(name, frozenset({unit, *(units.get(name) or ())}))
        return units

    def match_inflected_scale(self, tokens: Sequence[str], start: int) -> tuple[int, int | None]:
        """Like `scales.match_phrase`, but also match by stem, which is safe only after a number."""
        end, scale = self.scales.match_phrase(tokens, start)
        if scale is not None or start >= len(tokens):
            return end, scale
        word = tokens[start]
        stem = word[:_SCALE_STEM_LENGTH]
        shorter_stem = word[: _SCALE_STEM_LENGTH - 1]
        scale = self._scales_by_stem.get(stem) or self._scales_by_stem.get(shorter_stem)
        if (
            scale is None
            and len(word) >= _SCALE_STEM_LENGTH
            and not anyascii(word).startswith(word[:2])  # The word is not in the Latin script.
        ):
            scale = _TRANSLITERATED_SCALES.get(get_consonant_skeleton(word))
        return (start, None) if scale is None else (start + 1, scale)

    def has_number_stem(self, number: object, text: str) -> bool:
        """Return whether a word of `text` starts with the stem of a word for `number`.

        Such a word may be an inflection or a compound, which the phrase tables do not have.
        """
        if number not in self._stems_by_number:
            return False
        lowercase_text = text.lower()
        stems = tuple(stem for stem in self._stems_by_number[number] if stem in lowercase_text)
        return bool(stems) and any(word.startswith(stems) for word in TOKEN.findall(lowercase_text))

    @cached_property
    def _stems_by_number(self) -> dict[object, tuple[str, ...]]:
        """For each number, the prefixes of its one-word cardinals, ordinals and scales."""
        stems: dict[object, tuple[str, ...]] = {}
        for table in (self.numbers, self.ordinals, self.scales):
            for (word, *other_words), number in table.values_by_phrase.items():
                if not other_words and len(word) > 2:
                    stems[number] = (*stems.get(number, ()), word[: max(4, len(word) - 2)])
        return stems

    def _add_numbers(self, engine: RbnfEngine) -> None:
        """Add the cardinals, ordinals, small scales and minus words that `engine` spells out."""

        def spell_number(number: int, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> set[str]:
            with suppress(ValueError, RbnfError):
                return set(engine.format_number(number, purpose).text_by_ruleset.values())
            return set()

        for number in [*range(100), *range(200, 1000, 100)]:
            for spelling in spell_number(number):
                self.numbers.add(spelling, number)
        for number in range(1, 32):
            for spelling in spell_number(number, FormatPurpose.ORDINAL):
                self.ordinals.add(spelling, number)
        for century in range(11, 22):
            self.ordinals.add("x" * (century // 10) + _ROMAN_DIGITS[century % 10], century)
        for scale in (10, 100, 1000):
            for tokens in map(_tokenize_phrase, spell_number(scale)):
                # Ten is a multiplier only in languages such as Chinese, where 20 is "two ten".
                if scale > 10 or regex.match(f"[{UNSPACED_NUMBER_SCRIPTS}]", tokens[0]):
                    starts_with_one = len(tokens) > 1 and self.numbers.get(tokens[0]) == 1
                    self.scales.add(" ".join(tokens[1:] if starts_with_one else tokens), scale)
        negative_phrases = map(_tokenize_phrase, spell_number(-1))
        self.minus_words |= {tokens[0] for tokens in negative_phrases if len(tokens) > 1}

    def _add_scales(self, locale: Locale) -> None:
        """Add the scale words in CLDR's compact number formats, such as "K" and "million"."""
        for word, scale in _INFORMAL_SCALES.items():
            self.scales.add(word, scale)
        # Other languages borrow English abbreviations, but their "billion" can be 10**12.
        for source_locale, width in ((Locale("en"), "short"), (locale, "short"), (locale, "long")):
            for patterns in source_locale.compact_decimal_formats.get(width, {}).values():
                for magnitude, pattern in patterns.items():
                    digit_count = pattern.pattern.count("0")
                    word = pattern.suffix[0].replace("'", "").strip().lower()
                    if digit_count and word:
                        self._add_scale(word, int(magnitude) // 10 ** (digit_count - 1))

    def _add_scale(self, word: str, scale: int) -> None:
        """Add `word` as a scale, and index its stem so that its inflections match too."""
        self.scales.add(word, scale)
        if len(word) >= _SCALE_STEM_LENGTH - 1 and word.isalpha():
            stem = word[:_SCALE_STEM_LENGTH]
            self._scales_by_stem[stem] = min(self._scales_by_stem.get(stem, scale), scale)

    def _add_dates(self, locale: Locale) -> None:
        """Add the names of the months and weekdays, and the capitalized month abbreviations."""
        for dimension, names in (("month", locale.months), ("weekday", locale.days)):
            for context in ("format", "stand-alone"):
                for number, name in names[context]["wide"].items():
                    if not name[0].isdigit():
                        self.dates.add(name, (dimension, number))
        for number, name in locale.months["format"]["abbreviated"].items():
            if name[0].isupper():  # A lower-case abbreviation is often a dictionary word too.
                self.dates.add(name, ("month", number))


def _iter_unit_names(locale: Locale) -> Iterator[tuple[str, str]]:
    """Yield `(name, unit id)` for each way to write a unit, a currency or am/pm in `locale`."""
    sources = [(Locale("en"), ["short"]), (locale, ["short", "long"])]
    if locale.language == "en":
        sources.append((Locale("en", "GB"), ["long"]))
    for source_locale, widths in sources:
        # Babel can format a unit, but has no public way to list its forms.
        patterns = source_locale._data["unit_patterns"]  # noqa: SLF001
        for unit in UNIT_SIZES:
            for width in widths:
                for pattern in patterns.get(unit, {}).get(width, {}).values():
                    if "{0}" in pattern:
                        yield pattern.replace("{0}", "").strip(), unit
        for code in CURRENCIES:
            symbol = source_locale.currency_symbols.get(code, code)
            bare_symbol = symbol.lstrip("ACHKMNRSTUXZJP")  # "$" for "CA$".
            names = [source_locale.currencies.get(code, code)]
            names += source_locale._data["currency_names_plural"].get(code, {}).values()  # noqa: SLF001
            words = [word for name in names for word in regex.findall(r"\w{3,}", name)]
            for name in (code, symbol, bare_symbol, *names, *words):
                yield name, f"currency-{code}"
    yield from _INFORMAL_UNITS.items()
    for period in ("am", "pm"):
        yield period, f"period-{period}"
        yield f"{period[0]}.m.", f"period-{period}"


get_lexicon = cache(Lexicon)
