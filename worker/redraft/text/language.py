"""Detecting the language and the scripts of a text, and resolving language names to codes.

A language code here is an ISO 639 code such as "da", or "zh-Hant" for Traditional Chinese. The
empty string means that the language is unknown.
"""

from datetime import timedelta
from functools import cache, lru_cache

import pycld2
import regex
from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.dates import format_timedelta

from redraft.text.words import LETTER, split_words

# Maps CLD2's non-standard codes to standard codes, and both forms of Norwegian to one code.
_CODE_ALIASES = {"un": "", "iw": "he", "jw": "jv", "tl": "fil", "nb": "no", "nn": "no"}
_CONTROL_CHARACTERS = regex.compile(r"\p{C}+")
_SCRIPTS = (
    "Latn Cyrl Grek Arab Hebr Deva Beng Guru Gujr Taml Telu Knda Mlym Sinh Thai Laoo Mymr Khmr "
    "Geor Armn Ethi Hang Hani Hira Kana"
).split()
_SCRIPT_PATTERN = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _SCRIPTS))
_COMPOSITE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
_DETECTION_SAMPLE_LENGTH = 600


def detect_language(text: str, expected_language: str = "", *, best_effort: bool = False) -> str:
    """Return the language code of `text`, or "" if the detection is unreliable.

    `expected_language` is preferred in an ambiguous case. With `best_effort`, an unreliable result
    is returned too.
    """
    cld2_codes = _get_cld2_codes()
    hint_options = (
        {"hintLanguage": cld2_codes[expected_language]} if expected_language in cld2_codes else {}
    )
    sample = text[:_DETECTION_SAMPLE_LENGTH]
    if not sample.isprintable():  # CLD2 raises an error on control characters.
        sample = _CONTROL_CHARACTERS.sub(" ", sample)
    is_reliable, _, candidates = pycld2.detect(
        sample, isPlainText=True, bestEffort=best_effort, **hint_options
    )
    code: str = candidates[0][1]
    if code.startswith("zh"):
        # GB2312 encodes only simplified characters, and Big5 only traditional characters.
        simplified_bytes = len(sample.encode("gb2312", "ignore"))
        traditional_bytes = len(sample.encode("big5", "ignore"))
        if simplified_bytes != traditional_bytes:
            code = "zh" if simplified_bytes > traditional_bytes else "zh-Hant"
    return _CODE_ALIASES.get(code, code) if is_reliable or best_effort else ""


def is_detectable(language: str) -> bool:
    """Return whether `detect_language` supports `language`."""
    return language in _get_cld2_codes()


@cache
def _get_cld2_codes() -> dict[str, str]:
    """Return CLD2's code for each language that it detects, by the standard code."""
    detectable_names = set(pycld2.DETECTED_LANGUAGES)
    codes = sorted({code for name, code in pycld2.LANGUAGES if name in detectable_names})
    return {_CODE_ALIASES.get(code, code): code for code in codes}


@cache
def get_locale(language: str) -> Locale | None:
    """Return Babel's locale for a tag such as "pt-BR", or None if CLDR has no such locale."""
    try:
        return Locale.parse(language, sep="-")
    except UnknownLocaleError, ValueError:
        return None


def get_english_name(language: str) -> str:
    """Return the English name for the code `language`, or the code if it is unknown."""
    return str(Locale("en").languages.get(language.replace("-", "_"), language))


def detect_scripts(text: str) -> set[str]:
    """Return the ISO 15924 codes, such as "Latn", of the scripts of the letters in `text`."""
    return set(map(_get_character_script, set(text))) - {""}


@lru_cache(maxsize=20_000)
def _get_character_script(character: str) -> str:
    """Return the ISO 15924 code of `character`, or "" if it is no letter of one of `_SCRIPTS`."""
    match = LETTER.match(character) and _SCRIPT_PATTERN.match(character)
    return (match and match.lastgroup) or ""


def get_language_scripts(language: str) -> set[str]:
    """Return the ISO 15924 codes of the scripts that `language` is normally written in.

    An unknown language is assumed to use Latin.
    """
    likely_tag = get_global("likely_subtags").get(language.replace("-", "_"), "_Latn")
    script = likely_tag.split("_")[1]
    return set(_COMPOSITE_SCRIPTS.get(script, script).split())


@lru_cache(maxsize=256)
def resolve_language_code(name: str) -> str:
    """Return the code for a language tag, an English name or a native name, or "" if unknown."""
    if not name.strip():  # The search by native name below loads the data of every locale.
        return ""
    if locale := _get_known_locale(_convert_to_tag(name)):
        return _get_language_code(locale)
    if mentioned_languages := find_mentioned_languages(name):
        return mentioned_languages[0]
    for language in _get_cld2_codes():
        locale = get_locale(language)
        if locale and (locale.language_name or "").lower() == name.strip().lower():
            return language
    return ""


@lru_cache(maxsize=256)
def resolve_locale_code(name: str) -> str:
    """Like `resolve_language_code`, but keep the script and region in `name`, as in "pt_BR"."""
    tag = _convert_to_tag(name)
    if locale := _get_known_locale(tag):
        input_subtags = tag.lower().split("-")[1:]
        subtags = [
            subtag
            for subtag in (locale.script, locale.territory)
            if subtag and subtag.lower() in input_subtags
        ]
        return "_".join([tag.partition("-")[0], *subtags])
    return resolve_language_code(name).replace("-", "_")


def _convert_to_tag(name: str) -> str:
    """Return the tag for the English name of a regional variant, or else `name` with hyphens.

    Variants are resolved first, because "Latin American Spanish" also mentions Latin.
    """
    variant_codes = {
        variant_name.lower(): code
        for code, variant_name in Locale("en").languages.items()
        if "_" in code
    }
    return str(variant_codes.get(name.strip().lower(), name.strip())).replace("_", "-")


def _get_known_locale(tag: str) -> Locale | None:
    """Return the locale for `tag` if its first subtag is a language code that CLDR lists."""
    return get_locale(tag) if tag.partition("-")[0] in Locale("en").languages else None


@lru_cache(maxsize=256)
def find_mentioned_languages(text: str) -> list[str]:
    """Return the codes of the languages that `text` names, in English or in its own language.

    The codes are in the order of their first mention.
    """
    padded_words = f" {' '.join(split_words(text.lower()))} "
    text_language = detect_language(text, best_effort=True)
    mentions = []
    for name, code in (_get_codes_by_name("en") | _get_codes_by_name(text_language)).items():
        if (offset := padded_words.find(f" {name} ")) >= 0:
            mentions.append((offset, code))
    is_traditional = any(word in padded_words for word in (" traditional ", " taiwan ", " 繁 "))
    return ["zh-Hant" if code == "zh" and is_traditional else code for _, code in sorted(mentions)]


@cache
def _get_codes_by_name(language: str) -> dict[str, str]:
    """Return the code of each detectable language, by its lower-case name in `language`."""
    locale = get_locale(language)
    return {
        " ".join(split_words(name.lower())): _CODE_ALIASES.get(code, code)
        for code, name in (locale.languages if locale else {}).items()
        if _CODE_ALIASES.get(code, code) in _get_cld2_codes()
    }


def _get_language_code(locale: Locale) -> str:
    """Return the language code of `locale`, without its region. Only "zh-Hant" has a script."""
    if locale.language == "zh" and locale.script == "Hant":
        return "zh-Hant"
    return _CODE_ALIASES.get(locale.language, locale.language)


def build_sample_text(language: str) -> str:
    """Return "South Africa" and "3 days ago" in `language` as two paragraphs, from CLDR's data.

    Returns "" if CLDR has no data for `language`.
    """
    locale = get_locale(resolve_locale_code(language).replace("_", "-"))
    if not (locale and (country := locale.territories.get("ZA"))):
        return ""
    return f"{country}\n\n{format_timedelta(timedelta(days=-3), add_direction=True, locale=locale)}"
