"""Patterns for email addresses, and for numbers that have the form of a phone number."""

import re
from collections.abc import Iterator

from redraft.text.words import UNSPACED_SCRIPTS, Range

EMAIL_LIKE_PATTERN = r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++"
"""Matches everything that must be protected as an address, such as `react@18.2.0`."""

MIN_PHONE_DIGITS = 7
MAX_PHONE_DIGITS = 15
DIGIT_GROUP = re.compile(r"\d++")

# Chinese and Korean put no space between an address and the adjacent word.
_ALPHANUMERIC = rf"[^\W_{UNSPACED_SCRIPTS}\uac00-\ud7af]"
_LOCAL_CHARACTER = rf"(?:{_ALPHANUMERIC}|[_.+-]|(?<={_ALPHANUMERIC})['’](?={_ALPHANUMERIC}))"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL_CHARACTER})[_.+-]*+"
    rf"({_LOCAL_CHARACTER}++@(?!\d(?:\.\d)?x\.)"  # logo@2x.png is a file name.
    rf"(?:(?:{_ALPHANUMERIC}|-)++\.(?={_ALPHANUMERIC}))++(?:(?!\d){_ALPHANUMERIC}){{2,}}+(?!\d))"
)
_DIGIT_SEQUENCE = re.compile(
    r"(?:\+ ?\(?|[(（](?=\+?\d++[)）][ .-]?\d)\+?)?"
    r"\d++(?:[ .()\xa0\u202f/‐‑–−（）－-]{1,3}+\d++)*+"
)
_LIST_SEPARATOR = re.compile(r"/| [-–] ")
_IDENTIFIER_PREFIX = re.compile(r"(?:[A-Za-z_]-?|[/#$€£]|\d[,.:])\Z")
_IDENTIFIER_SUFFIX = re.compile(r"[A-Za-z_%]")
_EXTENSION = re.compile(r",? ?(?:x|ext\.?|extension) ?\d{1,6}\b", re.IGNORECASE)
# A date, a range of years or an IP address.
_OTHER_NUMBER = re.compile(
    r"\d{4}([-./])\d\d?\1\d\d?(?: \d\d)?|\d\d?([-./])\d\d?\2\d{4}(?: \d\d?)?"
    r"|[12]\d{3} ?[-–/] ?[12]\d{3}|\d{1,3}(?:\.\d{1,3}){3}"
)
_AMOUNT = re.compile(r"[1-9]\d{0,2}(?:[ .\xa0]\d{3})*[ .\xa0]000|\d+\.\d+")
_UNAMBIGUOUS_LABEL = re.compile(r"\b(?:(?:tele)?phone|t[eé]l(?:[eé]f\w+)?|fax)\W{1,4}\Z", re.I)
_MAX_LABEL_LENGTH = 16


def find_emails(text: str) -> Iterator[Range]:
    """Yield the range of each email address in `text`."""
    if "@" in text:
        yield from (match.span(1) for match in _EMAIL.finditer(text))


def find_digit_sequences(text: str) -> Iterator[re.Match[str]]:
    """Yield each run of digit groups with at least `MIN_PHONE_DIGITS` digits, in any context."""
    for match in _DIGIT_SEQUENCE.finditer(text):
        if len(match[0]) >= MIN_PHONE_DIGITS and len(extract_digits(match[0])) >= MIN_PHONE_DIGITS:
            yield from _split_number_list(match)


def _split_number_list(sequence: re.Match[str]) -> Iterator[re.Match[str]]:
    """Split `sequence` at each separator with `MIN_PHONE_DIGITS` digits on both sides.

    The separators are a slash and a dash between spaces. Yields a match for each resulting part.
    """
    text, (start, end) = sequence.string, sequence.span()
    separators = list(_LIST_SEPARATOR.finditer(text, start, end))
    starts = [start, *(separator.end() for separator in separators)]
    ends = [*(separator.start() for separator in separators), end]
    digit_counts = [
        len(extract_digits(text[part_start:part_end]))
        for part_start, part_end in zip(starts, ends, strict=True)
    ]
    for index, separator in enumerate(separators):
        if min(digit_counts[index : index + 2]) >= MIN_PHONE_DIGITS:
            yield from _DIGIT_SEQUENCE.finditer(text, start, separator.start())
            start = separator.end()
    yield from _DIGIT_SEQUENCE.finditer(text, start, end)


def find_phone_candidates(text: str) -> Iterator[Range]:
    """Yield the range of each digit sequence that may be a phone number.

    Dates, ranges of years, IP addresses, amounts and parts of identifiers are excluded.
    """
    previous_end = len(text)
    for match in find_digit_sequences(text):
        start, end = match.span()
        preceding_text = text[max(0, start - 2) : start]
        continues_list = start == previous_end + 1 and text[previous_end] == "/"
        has_prefix = not (match[0][0] == "+" or continues_list) and _IDENTIFIER_PREFIX.search(
            preceding_text
        )
        has_suffix = match[0].isdecimal() and _IDENTIFIER_SUFFIX.match(
            text, skip_extension(text, end)
        )
        is_amount = _AMOUNT.fullmatch(match[0]) and not _UNAMBIGUOUS_LABEL.search(
            text, max(0, start - _MAX_LABEL_LENGTH), start
        )
        if not (has_prefix or has_suffix or is_amount or _OTHER_NUMBER.fullmatch(match[0])):
            previous_end = end
            yield start, end


def skip_extension(text: str, end: int) -> int:
    """Return the offset after any extension of the phone number that ends at `end`.

    Returns `end` if no extension, such as "ext. 12", follows.
    """
    extension = _EXTENSION.match(text, end)
    return extension.end() if extension else end


def extract_digits(text: str) -> str:
    """Return the digits of `text`, converted to ASCII."""
    digits = "".join(DIGIT_GROUP.findall(text))
    return digits if digits.isascii() else "".join(str(int(digit)) for digit in digits)
