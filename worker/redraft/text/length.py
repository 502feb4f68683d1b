"""Text lengths that are comparable across scripts and languages."""

import math

import regex

# The number of Latin letters that one character of each script equals. Measured on NTREX.
_SCRIPT_WEIGHTS = (
    (regex.compile(r"\p{Han}+"), 2.9),
    (regex.compile(r"[\p{Hiragana}\p{Katakana}]+"), 1.2),
    (regex.compile(r"\p{Hangul}+"), 2.1),
    (regex.compile(r"\w+"), 1.0),
)
# The normalized length of a translation of English text of length 1. Measured on the first half of
# NTREX.
_RELATIVE_LENGTHS = {
    "ja": 0.83,
    "ar": 0.95,
    "ko": 0.97,
    "en": 1.0,
    "zh": 1.01,
    "zh-Hant": 1.04,
    "da": 1.04,
    "hi": 1.04,
    "no": 1.05,
    "uk": 1.05,
    "ru": 1.15,
    "es": 1.16,
    "th": 1.16,
    "fr": 1.17,
    "nl": 1.18,
    "pl": 1.19,
    "de": 1.23,
}
_DEFAULT_RELATIVE_LENGTH = 1.09
# As in Gale and Church (1993), the variance of a length difference is linear in the length.
_VARIANCE_PER_CHARACTER = 1.3
_BASE_VARIANCE = 12


def measure_normalized_length(text: str) -> float:
    """Return the number of word characters, weighted by script to equal Latin letters."""
    length = 0.0
    for script_pattern, weight in _SCRIPT_WEIGHTS:
        remaining_text = script_pattern.sub("", text, concurrent=False)
        length += weight * (len(text) - len(remaining_text))
        text = remaining_text
    return length


def get_relative_length(language: str) -> float:
    """Return the typical normalized length of a text in `language`, relative to English."""
    return _RELATIVE_LENGTHS.get(language, _DEFAULT_RELATIVE_LENGTH)


def compute_length_z_score(expected_length: float, actual_length: float) -> float:
    """Return `actual_length` minus `expected_length`, in standard deviations."""
    variance = _VARIANCE_PER_CHARACTER * (expected_length + actual_length) + _BASE_VARIANCE
    return (actual_length - expected_length) / math.sqrt(variance)
