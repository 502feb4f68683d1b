"""Finds personal data in a string: data that a step removed elsewhere, and any other contact.

A step is one edit of a job, which here replaced personal data with placeholders. A contact is an
email address or a phone number. Keep terms are strings that the request says must stay unchanged. A
leak is confirmed personal data that remains, and a doubt is a possible leak or a possibly wrong
replacement.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from redraft.redaction.decoding import DecodedText
from redraft.redaction.names import find_names
from redraft.redaction.phones import MAX_COUNTRY_CODE_DIGITS, get_phone_keys, is_phone_number
from redraft.redaction.removed import RemovedData
from redraft.text.contacts import (
    DIGIT_GROUP,
    MAX_PHONE_DIGITS,
    extract_digits,
    find_digit_sequences,
    find_emails,
    find_phone_candidates,
)
from redraft.text.words import Edit, Range, apply_edits, remove_overlapping_edits

CONTACT_REMAINS = "a mail address or a phone number remains"
REMOVED_DATA_REMAINS = "data that the step removed elsewhere remains, and cannot be replaced"
NUMBER_REMAINS = "a number that may be a phone number remains"
_WORD_REMAINS = "a word remains that is also part of a name that the step removed"
_WORD_REPLACED = "a word that the step removed elsewhere was replaced; check that it is a name"
_LOGIN_REMAINS = "a login of the form user@host remains, and may be an email address"
_URL_USER_PREFIX = re.compile(r"://[\w.%:~-]*+\Z")
_REMOTE_PATH = re.compile(r":[\w~.-]*+/")
_MAX_URL_USER_LENGTH = 100


class Occurrence(NamedTuple):
    """A range of text that is, or may be, personal data."""

    start: int
    end: int
    placeholder: str | None
    """The replacement text, or None if the range must not be replaced automatically."""
    severity: Literal["leak", "doubt"] | None
    """The kind of notice to report, or None if the occurrence needs no notice."""
    reason: str = ""
    is_single_word: bool = False
    """Whether the range is one word of a name, which may also occur in a font or style name."""


class PersonalDataScanner:
    """Finds `removed_data` and any other contact in a text, except within `keep_terms`."""

    def __init__(self, removed_data: RemovedData, keep_terms: Sequence[str] = ()) -> None:
        self._removed_data = removed_data
        self._find_keep_terms = cache(
            lambda substring: [term for term in keep_terms if substring in term]
        )
        # A contact in `keep_terms` is exempt in any spelling, such as a link's `tel:` target.
        self._exempt_emails = {
            term[start:end].casefold() for term in keep_terms for start, end in find_emails(term)
        }
        self._exempt_phones = {
            key
            for term in keep_terms
            for start, end in find_phone_candidates(term)
            for key in get_phone_keys(term[start:end])
        }

    def scan(self, source: str, format: str = "") -> list[Occurrence]:
        """Return the occurrences in order and without overlaps, with offsets into `source`.

        Escapes are decoded first, by the rules of the file `format`. Of overlapping matches, an
        email address takes precedence over a phone number, and that over a name.
        """
        decoded_text = DecodedText(source, format)
        text, occurrences = decoded_text.text, list[Occurrence]()
        matched_flags = bytearray(len(text))
        finders = (self._find_emails, self._find_phones, self._find_names)
        for occurrence in (occurrence for find in finders for occurrence in find(text)):
            start, end = occurrence[:2]
            if matched_flags.find(1, start, end) < 0:
                matched_flags[start:end] = b"\1" * (end - start)
                is_reported = occurrence.placeholder or occurrence.severity
                if is_reported and not self._is_within_keep_term(text, start, end):
                    start, end = decoded_text.to_source_range(start, end)
                    occurrences.append(occurrence._replace(start=start, end=end))
        return sorted(occurrences)

    def is_keep_term(self, text: str) -> bool:
        """Return whether `text` equals one of `keep_terms`."""
        return self._is_within_keep_term(text, 0, len(text))

    def mask(self, text: str) -> str:
        """Return `text`, such as a notice, with placeholders for the data that the step removed."""
        return apply_edits(text, get_edits(self.scan(text)))

    def _is_within_keep_term(self, text: str, start: int, end: int) -> bool:
        """Return whether `text[start:end]` is inside an occurrence of one of `keep_terms`."""
        substring = text[start:end]
        return any(
            (offset := start - term.index(substring)) >= 0 and text.startswith(term, offset)
            for term in self._find_keep_terms(substring)
        )

    def _find_emails(self, text: str) -> Iterator[Occurrence]:
        """Yield each email address in `text`, classified as exempt, removed, a login or a leak."""
        for start, end in find_emails(text):
            address = text[start:end].casefold()
            if address in self._exempt_emails:
                yield Occurrence(start, end, None, None)
            elif address in self._removed_data.emails:
                yield Occurrence(start, end, "[EMAIL]", None)
            elif _is_login(text, start, end):
                yield Occurrence(start, end, None, "doubt", _LOGIN_REMAINS)
            else:
                yield Occurrence(start, end, None, "leak", CONTACT_REMAINS)

    def _find_phones(self, text: str) -> Iterator[Occurrence]:
        """Yield the exempt and the removed phone numbers in `text`, then any other candidates."""
        for phone_keys, placeholder in (
            (self._exempt_phones, None),
            (self._removed_data.phones, "[PHONE]"),
        ):
            ranges = [
                phone_range
                for sequence in (find_digit_sequences(text) if phone_keys else ())
                for phone_range in _find_phones_in_sequence(sequence, phone_keys)
            ]
            yield from (Occurrence(start, end, placeholder, None) for start, end in ranges)
            # A sequence's remaining digits may be another number, which is classified separately.
            blanking_edits = ((start, end, "\n" * (end - start)) for start, end in ranges)
            text = apply_edits(text, remove_overlapping_edits(blanking_edits))
        for start, end in find_phone_candidates(text):
            if is_phone_number(text, start, end):
                yield Occurrence(start, end, None, "leak", CONTACT_REMAINS)
            else:
                yield Occurrence(start, end, None, "doubt", NUMBER_REMAINS)

    def _find_names(self, text: str) -> Iterator[Occurrence]:
        """Yield an occurrence for each match of a removed name in `text`."""
        for name in find_names(text, self._removed_data):
            yield Occurrence(
                name.start,
                name.end,
                placeholder="[NAME]" if name.should_replace else None,
                severity="doubt" if name.is_ambiguous else None,
                reason=_WORD_REPLACED if name.should_replace else _WORD_REMAINS,
                is_single_word=not name.is_full_name,
            )


def get_edits(occurrences: Iterable[Occurrence]) -> list[Edit]:
    """Return an edit for each of `occurrences` that has a placeholder."""
    return [(start, end, placeholder) for start, end, placeholder, *_ in occurrences if placeholder]


def _is_login(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is the `user@host` of a URL or of `git@host:a/b.git`."""
    url_prefix = _URL_USER_PREFIX.search(text, max(0, start - _MAX_URL_USER_LENGTH), start)
    return bool(url_prefix or _REMOTE_PATH.match(text, end))


def _find_phones_in_sequence(sequence: re.Match[str], phone_keys: set[str]) -> Iterator[Range]:
    """Yield the range of each run of digit groups in `sequence` that is in `phone_keys`.

    `phone_keys` are digit strings without leading zeros. A country code before one is included.
    """
    groups = list(DIGIT_GROUP.finditer(sequence.string, *sequence.span()))
    group_digits = [extract_digits(group[0]) for group in groups]
    may_have_country_code = len(groups) == 1 or "+" in sequence[0] or group_digits[0][:2] == "00"
    for first_index, first_group in enumerate(groups):
        has_prefix = may_have_country_code and first_index == 0
        prefix_lengths = range(MAX_COUNTRY_CODE_DIGITS + 1) if has_prefix else [0]
        digits = ""
        for index in range(first_index, min(len(groups), first_index + MAX_PHONE_DIGITS)):
            digits = (digits + group_digits[index]).lstrip("0")
            if len(digits) > MAX_PHONE_DIGITS:
                break
            if any(digits[length:].lstrip("0") in phone_keys for length in prefix_lengths):
                start, end = first_group.start(), groups[index].end()
                if sequence.string.startswith(f"({first_group[0]})", start - 1):
                    start -= 1
                yield start if first_index else sequence.start(), end
                break
