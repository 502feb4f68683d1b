"""Recognizes and compares phone numbers when the country is unknown."""

import re
from functools import lru_cache

lazy import phonenumbers

from redraft.text.contacts import DIGIT_GROUP, MAX_PHONE_DIGITS, extract_digits

_TRUNK_PREFIX_REGIONS = (
    "GB DE FR NL BE CH AT IE SE FI AU NZ IN JP KR CN TW ID TH VN PH TR UA ZA NG EG IL"
).split()
"""Regions whose national format begins with 0. Almost any other sequence is valid somewhere."""
_MIN_NATIONAL_DIGITS = 9
MAX_COUNTRY_CODE_DIGITS = 3
# A label starts a word, or a part of an identifier such as `homePhone`, but not of "iPhone".
_LABEL_START = r"(?:(?<![a-z])(?<!\b[a-z]-)|(?-i:(?<=[a-z]{2})(?=[A-Z])))"
_LABEL_END = r"(?:[ _-]?(?:number|nummer|no|nr|id|at|on))?[^\w\r\n]{0,6}\Z"
_PHONE_LABEL = re.compile(
    rf"{_LABEL_START}(?:(?:t[eé]l[eé]|cell)?phone|t[eé]l(?:[eé]f\w{{1,4}})?|fax|mobile|cell"
    rf"|whatsapp|call (?:me|us)){_LABEL_END}",
    re.IGNORECASE,
)
_CALL_LABEL = re.compile(rf"{_LABEL_START}call{_LABEL_END}", re.IGNORECASE)
"""The word "call" may precede a date or a time range, so it labels only a long number."""
_OTHER_LABEL = re.compile(
    rf"{_LABEL_START}(?:order|invoice|tracking|account|ref(?:erence)?|serial|ticket|sku)"
    rf"(?![ _-]?(?:at|on)\b){_LABEL_END}",
    re.IGNORECASE,
)
_MAX_LABEL_LENGTH = 32


def is_phone_number(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` has the label or the format of a phone number.

    A label is a preceding word such as "Tel:". After another kind of label, such as "order", only
    the international format counts.
    """
    number = text[start:end]
    digit_count = len(extract_digits(number))
    if digit_count > 2 * MAX_PHONE_DIGITS:
        return False
    label_start = max(0, start - _MAX_LABEL_LENGTH)
    if _PHONE_LABEL.search(text, label_start, start) or _parse_national_digits(number):
        return True
    if digit_count >= _MIN_NATIONAL_DIGITS and _CALL_LABEL.search(text, label_start, start):
        return True
    return not _OTHER_LABEL.search(text, label_start, start) and _has_national_format(number)


def get_phone_keys(number: str) -> set[str]:
    """Return the digits of `number` without leading zeros, with and without its dialling prefix.

    Without a `+`, a short first group may be a country code or a trunk prefix, as in "1-800-…".
    """
    digits = extract_digits(number).lstrip("0")
    if national_digits := _parse_national_digits(number):
        return {digits, national_digits}
    groups = (extract_digits(group).lstrip("0") for group in DIGIT_GROUP.findall(number))
    prefix = next(filter(None, groups), "")
    national_digits = digits[len(prefix) :].lstrip("0")
    if len(prefix) <= MAX_COUNTRY_CODE_DIGITS and len(national_digits) >= _MIN_NATIONAL_DIGITS:
        return {digits, national_digits}
    return {digits} - {""}


@lru_cache(maxsize=4096)
def _parse_national_digits(number: str) -> str | None:
    """Return the digits after the country code, or None if `number` is not international.

    Trailing groups may belong to the following text, as in "+44 20 7946 0018 24 hours a day".
    """
    if "+" not in number:
        return None
    for group in reversed(list(DIGIT_GROUP.finditer(number))[:MAX_PHONE_DIGITS]):
        try:
            parsed_number = phonenumbers.parse(number[: group.end()])
        except phonenumbers.NumberParseException:
            continue
        validation_result = phonenumbers.is_possible_number_with_reason(parsed_number)
        if validation_result == phonenumbers.ValidationResult.IS_POSSIBLE:
            return phonenumbers.national_significant_number(parsed_number).lstrip("0")
    return None


@lru_cache(maxsize=4096)
def _has_national_format(number: str) -> bool:
    """Return whether `number` is valid in a region, and has that region's digit grouping."""
    groups = [extract_digits(group) for group in DIGIT_GROUP.findall(number)]
    if len(groups) < 2 or not _MIN_NATIONAL_DIGITS <= sum(map(len, groups)) <= MAX_PHONE_DIGITS:
        return False
    regions = _TRUNK_PREFIX_REGIONS if groups[0][0] == "0" else ["US"]
    groups = groups[1:] if groups[0] == "1" else groups
    for region in regions:
        # Parsing the text for each region would take most of the time.
        country_code = phonenumbers.country_code_for_region(region)
        parsed_number = phonenumbers.PhoneNumber(country_code, int("".join(groups)))
        formatted_number = phonenumbers.format_number(
            parsed_number, phonenumbers.PhoneNumberFormat.NATIONAL
        )
        has_same_grouping = DIGIT_GROUP.findall(formatted_number) == groups
        if has_same_grouping and phonenumbers.is_valid_number(parsed_number):
            return True
    return False
