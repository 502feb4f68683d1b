"""Deciding whether a word is an inflection of another: by its lemma, or else by its suffix."""

import re
import threading
import unicodedata
from functools import lru_cache

from rapidfuzz.distance import Prefix
lazy from simplemma.strategies import DefaultStrategy, StreamDictionaryFactory

_SIMPLEMMA_CODES = {"no": "nb", "fil": "tl", "hr": "hbs", "sr": "hbs", "bs": "hbs"}
_COMPOUNDING_LANGUAGES = ("af", "da", "de", "et", "fi", "hu", "is", "nl", "no", "sv")
_MIN_COMPOUND_PART_LENGTH = 4
"""A shorter part is more often a prefix, which makes a different word."""
_COMPOUND_LINKERS = ("", "s", "n", "e", "en", "es", "er")
_MIN_STEM_BYTES = 4
"""In UTF-8 bytes, because two Korean syllables carry as much information as five Latin letters."""
MAX_SUFFIX_LENGTH = 4
_KOREAN_PARTICLES = re.compile(
    "(?:[은는이가을를의에도만과와로들]|으로|에서|에게|까지|부터|보다|처럼){1,3}"
)
"""Suffixes that are valid even after a stem of one syllable."""
_HOMOGLYPHS = str.maketrans("‘’ʼ“”‐‑ı", "'''\"\"--i", "\u0307")

_dictionaries: dict[str, LemmaDictionary] = {}
_load_lock = threading.Lock()


@lru_cache(maxsize=20_000)
def fold_word(word: str) -> str:
    """Return `word` normalized to NFKC and case-folded, with ASCII quotes and hyphens."""
    return unicodedata.normalize("NFKC", word).casefold().translate(_HOMOGLYPHS)


class LemmaDictionary:
    """The lemmas (base forms) of one language's words. Use `load_dictionary` to get an instance.

    For a language that simplemma does not support, every word is unknown and suffix rules apply.
    """

    def __init__(self, language: str) -> None:
        self._language_code = _SIMPLEMMA_CODES.get(language, language)
        self._has_compounds = language in _COMPOUNDING_LANGUAGES
        factory = StreamDictionaryFactory()
        try:
            factory.get_dictionary(self._language_code)
        except ValueError:
            self._language_code = ""
        self._look_up_lemma = DefaultStrategy(dictionary_factory=factory).get_lemma
        self.is_possible_form = lru_cache(maxsize=20_000)(self._is_possible_form)
        self.get_lemma = lru_cache(maxsize=20_000)(self._get_lemma)

    def is_inflection(self, word: str, base_word: str) -> bool:
        """Return whether `word` is certainly a form of `base_word`: "carts", but not "carton"."""
        folded_word, folded_base = fold_word(word), fold_word(base_word)
        if folded_base in (folded_word, self.get_lemma(word)):
            return True
        are_both_unknown = not (self.get_lemma(word) or self.get_lemma(base_word))
        return (
            are_both_unknown
            and folded_word.startswith(folded_base)
            and _is_plausible_suffix(folded_base, folded_word[len(folded_base) :])
        )

    def has_same_lemma(self, word: str, other_word: str) -> bool:
        """Return whether `word` is an inflection of `other_word`, or both have one lemma."""
        if self.is_inflection(word, other_word):
            return True
        return self.get_lemma(other_word) == self.get_lemma(word) != ""

    def _get_lemma(self, word: str) -> str:
        """Return the folded lemma of `word`, or "" if the word is unknown."""
        if not self._language_code:
            return ""
        return fold_word(self._look_up_lemma(word, self._language_code) or "")

    def _is_possible_form(self, word: str, base_word: str) -> bool:
        """Return whether `word` may be an inflection of `base_word`, or a compound of it.

        This is more lenient than `is_inflection`. Callers use the cached `is_possible_form`.
        """
        if self.has_same_lemma(word, base_word):
            return True
        folded_word, folded_base = fold_word(word), fold_word(base_word)
        can_form_compound = self._has_compounds and len(folded_base) >= _MIN_COMPOUND_PART_LENGTH
        if can_form_compound and self._is_compound_of(word, base_word):
            return True
        stem_length = Prefix.similarity(folded_word, folded_base)
        return (
            stem_length >= max(2, len(folded_base) - 1)
            and _is_plausible_suffix(folded_word[:stem_length], folded_word[stem_length:])
            and not self.get_lemma(word)
        )

    def _is_compound_of(self, word: str, base_word: str) -> bool:
        """Return whether `word` ends in a form of `base_word`, or has it before a known word.

        Only the last part of a compound is inflected, so an earlier part must match exactly.
        """
        compound, folded_base = fold_word(word), fold_word(base_word)
        for start in (0, *range(_MIN_COMPOUND_PART_LENGTH, len(compound))):
            remainder = compound[start:]
            if (
                start
                and remainder[0] == folded_base[0]
                and self.has_same_lemma(remainder, base_word)
            ):
                return True
            # German compound nouns are capitalized, so "regelmäßig" is not a compound of "Regel".
            if remainder.startswith(folded_base) and (
                word[0].isupper() or not base_word[0].isupper()
            ):
                trailing_text = remainder[len(folded_base) :]
                next_parts = (trailing_text.removeprefix(linker) for linker in _COMPOUND_LINKERS)
                if any(
                    len(part) >= _MIN_COMPOUND_PART_LENGTH and self.get_lemma(part)
                    for part in next_parts
                ):
                    return True
        return False


def _is_plausible_suffix(stem: str, suffix: str) -> bool:
    """Return whether `suffix` can be an inflectional ending of `stem`, in an unknown word."""
    if _KOREAN_PARTICLES.fullmatch(suffix):
        return bool(stem)
    has_digit = any(map(str.isdigit, stem[-1:] + suffix))
    has_long_stem = len(stem.encode()) >= _MIN_STEM_BYTES
    return has_long_stem and len(suffix) <= MAX_SUFFIX_LENGTH and not has_digit


def get_loaded_dictionary(language: str) -> LemmaDictionary | None:
    """Return the dictionary of `language` if it is already loaded, without blocking."""
    return _dictionaries.get(language)


def load_dictionary(language: str) -> LemmaDictionary:
    """Return the dictionary of `language`. The first call takes up to a second and 50 MB."""
    with _load_lock:
        if language not in _dictionaries:
            _dictionaries[language] = LemmaDictionary(language)
    return _dictionaries[language]
