"""Decides whether an output is a translation, whose unchanged entries can be reused."""

import re
from collections.abc import Sequence

from redraft.editing.steps.presets import get_step_spec
from redraft.files.sources.source import Source
from redraft.files.sources.text import TextSource
from redraft.text.language import detect_language, find_mentioned_languages, resolve_language_code
from redraft.text.words import split_words

_SAMPLE_LENGTH = 20_000
_LOCALE_CODE = re.compile(r"\b[a-z]{2}[-_][A-Z]{2}\b")
_MAX_SHARED_WORD_RATIO = 0.5


def is_translation_requested(source: Source) -> bool:
    """Return whether a step is the `translate` preset, or names a language other than `source`'s.

    A preset is a built-in step. Any other step is a free-text instruction, which is searched for
    language names and locale codes.
    """
    steps = source.request.get_stages()[0]
    if any(get_step_spec(step).target_language for step in steps):
        return True
    instructions = [step.instruction for step in steps if not get_step_spec(step).is_preset]
    languages = {language for text in instructions for language in find_mentioned_languages(text)}
    locale_codes = _LOCALE_CODE.findall(" ".join(instructions))
    languages.update(filter(None, map(resolve_language_code, locale_codes)))
    if not languages:
        return False
    source_language = detect_language(_sample_prose(source), best_effort=True)
    return any(language != source_language for language in languages)


def is_translation_of(source: Source, texts: Sequence[str]) -> bool:
    """Return whether the output `texts` are in a language other than `source`'s.

    The result does not depend on the wording of an instruction. It is False if every step is a
    preset (a built-in step), or if at least half of the distinct output words occur in the source.
    """
    if all(get_step_spec(step).is_preset for step in source.request.get_stages()[0]):
        return False
    source_sample, output_sample = _sample_prose(source), " ".join(texts)[:_SAMPLE_LENGTH]
    source_words = set(split_words(source_sample.casefold()))
    output_words = set(split_words(output_sample.casefold()))
    if len(output_words & source_words) >= _MAX_SHARED_WORD_RATIO * len(output_words):
        return False
    source_language = detect_language(source_sample, best_effort=True)
    return detect_language(output_sample, best_effort=True) != source_language


def _sample_prose(source: Source) -> str:
    """Return the start of the source's prose, for detecting its language."""
    if isinstance(source, TextSource):
        return source.parsed_file.prose[:_SAMPLE_LENGTH]
    return " ".join(entry.text for entry in source.entries)[:_SAMPLE_LENGTH]
