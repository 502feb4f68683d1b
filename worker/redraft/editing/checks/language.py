"""The `language` and `untranslated` checks: a paragraph is not in the expected language.

A pair, such as `paragraph`, is some source sentences (`old`) aligned with their edit (`new`).
`prose` is a text with its markup masked, and `features` are the prefixes and suffixes of its words.
`target_language` is None if the step does not translate, and "" if it translates into an unknown
language. A finding that is not certain can also occur in a correct edit.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.protocol.checks import CheckName
from redraft.text.language import (
    detect_language,
    detect_scripts,
    get_english_name,
    get_language_scripts,
    is_detectable,
)
from redraft.text.length import measure_normalized_length
from redraft.text.words import has_mostly_same_words, split_words

# From this normalized length, about ten words, detection is right on 199 in 200 NTREX sentences.
_MIN_RELIABLE_NORMALIZED_LENGTH = 60
_MAX_SWITCHED_OVERLAP = 0.5
_MIN_UNTRANSLATED_OVERLAP = 0.8
_MIN_DECISIVE_WORD_COUNT = 8
"""This many copied words count as untranslated even if they may be in the target language."""
_UNSPACED_SCRIPT_CODES = {"Hani", "Hira", "Kana", "Thai", "Laoo", "Mymr", "Khmr"}


def find_wrong_languages(comparison: Comparison) -> Iterator[Finding]:
    """Report each paragraph that is untranslated, or is in an unexpected language."""
    target_language = comparison.target_language
    for paragraph, sentence_pairs in comparison.paragraphs:
        old_prose, new_prose = paragraph.old.prose, paragraph.new.prose
        if target_language is None and (
            old_prose == new_prose or has_mostly_same_words(old_prose, new_prose)
        ):
            continue
        if not (paragraph.old.words and paragraph.new.words):
            continue
        if target_language is None:
            yield from _find_language_switch(paragraph)
        elif findings := list(_find_untranslated(paragraph, sentence_pairs, comparison)):
            yield from findings
        elif target_language:
            yield from _find_wrong_target_language(paragraph, target_language)


def _measure_overlap(old_range: SentenceRange, new_range: SentenceRange) -> float:
    """Return the fraction of the word features of `new_range` that `old_range` has too."""
    return len(old_range.features & new_range.features) / max(1, len(new_range.features))


def _find_language_switch(paragraph: AlignedPair) -> Iterator[Finding]:
    """Report a paragraph that changed its language in a step that does not translate."""
    old_range, new_range = paragraph.old, paragraph.new
    if (
        old_range.text == new_range.text
        or _measure_overlap(old_range, new_range) > _MAX_SWITCHED_OVERLAP
    ):
        return
    old_language = detect_language(old_range.prose, best_effort=True)
    new_language = detect_language(new_range.prose, expected_language=old_language)
    has_other_script = detect_scripts(old_range.prose).isdisjoint(detect_scripts(new_range.prose))
    has_other_language = (
        new_language not in ("", old_language)
        and detect_language(old_range.prose, expected_language=new_language, best_effort=True)
        != new_language
    )
    if has_other_script or has_other_language:
        reason = f"the model switched to {_describe_language(new_language)}"
        yield LANGUAGE.create_finding(paragraph, reason, permitted_by=("language",))


def _find_untranslated(
    paragraph: AlignedPair, sentence_pairs: list[AlignedPair], comparison: Comparison
) -> Iterator[Finding]:
    """Report the sentences of a translation that are mostly copied from the source.

    Nothing is reported if the source paragraph is already in the target language.
    """
    target_language = comparison.target_language
    if target_language and target_language == (
        detect_language(paragraph.old.prose) or comparison.old.language
    ):
        return
    is_reply_unchanged = comparison.old.text == comparison.new.text
    for pair in sentence_pairs:
        if _measure_overlap(pair.old or paragraph.old, pair.new) < _MIN_UNTRANSLATED_OVERLAP:
            continue
        if target_language and detect_language(pair.new.prose) == target_language:
            continue
        word_count = _count_lowercase_words(pair.new)
        if not (word_count or (is_reply_unchanged and len(pair.new.words) > 1)):
            continue
        may_be_translated = detect_language(pair.new.prose, best_effort=True) == target_language
        if may_be_translated and word_count < _MIN_DECISIVE_WORD_COUNT:
            continue
        min_certain_count = 2 if is_reply_unchanged else 3
        is_certain = word_count >= min_certain_count and not may_be_translated
        yield UNTRANSLATED.create_finding(pair if pair.old else paragraph, is_certain=is_certain)


def _count_lowercase_words(sentences: SentenceRange) -> int:
    """Count the words without capitals or digits, because any translation can copy the others.

    In a script with spaces, a repeated word counts once.
    """
    words = sentences.words
    if not detect_scripts(sentences.prose) & _UNSPACED_SCRIPT_CODES:
        # "km/h" counts as one word, and so does "no, no, no".
        words = list({word for token in sentences.prose.split() for word in split_words(token)[:1]})
    return sum(word == word.lower() and word.isalpha() for word in words)


def _find_wrong_target_language(paragraph: AlignedPair, target_language: str) -> Iterator[Finding]:
    """Report a paragraph that was translated into another language than `target_language`."""
    prose = paragraph.new.prose
    if paragraph.old.text == paragraph.new.text or not is_detectable(target_language):
        return
    if not (scripts := detect_scripts(prose)):
        return
    language = detect_language(prose, expected_language=target_language)
    expected_scripts = get_language_scripts(target_language) | detect_scripts(paragraph.old.prose)
    has_wrong_script = scripts.isdisjoint(expected_scripts)
    if has_wrong_script or language not in ("", target_language):
        is_certain = (
            has_wrong_script or measure_normalized_length(prose) > _MIN_RELIABLE_NORMALIZED_LENGTH
        )
    else:
        # The hint can hide a related language. A result without it needs more text to be reliable.
        language = detect_language(prose)
        if language in ("", target_language):
            return
        length = measure_normalized_length(prose)
        if length < _MIN_RELIABLE_NORMALIZED_LENGTH:
            return
        is_certain = length > 3 * _MIN_RELIABLE_NORMALIZED_LENGTH
    actual_name, expected_name = _describe_language(language), get_english_name(target_language)
    reason = f"the translation reads as {actual_name}, not {expected_name}"
    yield LANGUAGE.create_finding(paragraph, reason, is_certain=is_certain)


def _describe_language(language: str) -> str:
    return get_english_name(language) if language else "another language"


LANGUAGE = Check(name=CheckName.LANGUAGE, find=find_wrong_languages, can_occur_in_source=True)
UNTRANSLATED = Check(
    name=CheckName.UNTRANSLATED,
    find=find_wrong_languages,
    message="the model did not translate it",
    can_occur_in_source=True,
    retry_hint="Translate every sentence.",
)
