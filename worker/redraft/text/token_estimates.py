"""Realistic estimates of a text's token count, for dry runs. Limits use a cruder upper bound."""

import regex

from redraft.text.language import detect_language
from redraft.text.words import WORD

_PUNCTUATION_TOKEN = regex.compile(r"[^\w\s]{1,2}|\n+")
# For each language: the tokens per word, and the token count relative to the same text in English.
# Measured on the first half of NTREX, with the tokenizer of Llama 3. In a script without spaces,
# each character is a word.
_TOKEN_RATES = {
    "en": (1.07, 1.0),
    "ar": (2.11, 1.74),
    "da": (1.82, 1.58),
    "de": (1.77, 1.59),
    "es": (1.47, 1.5),
    "fr": (1.46, 1.59),
    "hi": (2.5, 2.73),
    "ja": (0.74, 1.46),
    "ko": (2.37, 1.53),
    "nl": (1.69, 1.62),
    "no": (1.8, 1.56),
    "pl": (2.63, 2.11),
    "ru": (2.1, 1.73),
    "th": (0.52, 2.18),
    "tr": (1.84, 1.39),
    "uk": (2.11, 1.7),
    "zh": (0.92, 1.37),
    "zh-Hant": (1.0, 1.46),
}
_DEFAULT_TOKEN_RATES = (1.85, 1.6)
_TOKENIZER_CORRECTION = 1.08
"""Most other tokenizers need more tokens for English than Llama 3's tokenizer."""


def estimate_likely_tokens(text: str, language: str = "") -> int:
    """Return the expected token count of `text`. An empty `language` is detected."""
    language = language or detect_language(text) or "en"
    tokens_per_word, _ = _TOKEN_RATES.get(language, _DEFAULT_TOKEN_RATES)
    token_count = tokens_per_word * len(WORD.findall(text)) + len(_PUNCTUATION_TOKEN.findall(text))
    return round(_TOKENIZER_CORRECTION * token_count)


def get_relative_token_count(language: str) -> float:
    """Return the ratio of a text's token count in `language` to its token count in English."""
    _, relative_count = _TOKEN_RATES.get(language, _DEFAULT_TOKEN_RATES)
    return relative_count
