"""Content that a translation dropped or invented, reported under `dropped` and `invented`.

A translation shares no words with its source, so the evidence against a paragraph is a score with
three terms: the z-score of its length, how much better it aligns without one sentence, and the
number of that sentence's names that are missing from the other side.

A pair, such as `paragraph`, is some source sentences (`old`) aligned with their translation
(`new`), and an empty side is falsy. A finding that is not certain can also occur in a correct
translation.
"""

from collections.abc import Iterator
from dataclasses import replace

from redraft.editing.checks.base import Finding, quote_texts
from redraft.editing.checks.sentences import DROPPED, INVENTED
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.text.alignment import MAX_SEARCHED_SENTENCES, Sentence, compute_removal_gains
from redraft.text.length import compute_length_z_score, measure_normalized_length
from redraft.text.names import find_names, get_consonant_skeleton

# On the first half of NTREX, 1 correctly translated paragraph in 22 exceeds this score.
_MAX_ACCEPTED_SCORE = 4.2
# No correctly translated paragraph there is this many standard deviations from the expected length.
_MAX_PLAUSIBLE_Z_SCORE = 7.0
_SINGLE_SENTENCE_WEIGHT = 1.4
"""The weight of the z-score if each side is one sentence, so that it is the only evidence."""
_MAX_COUNTED_NAMES = 3
_LANGUAGES_WITHOUT_TERMINATORS = {"th", "lo"}


def find_translation_length_errors(comparison: Comparison) -> Iterator[Finding]:
    """Report each translated paragraph that is missing, or has too little or too much content."""
    if not comparison.is_translated:
        return
    for paragraph, sentence_pairs in comparison.paragraphs:
        insertions = [pair for pair in sentence_pairs if not pair.old]
        if not paragraph.new:
            yield DROPPED.create_finding(paragraph, "the model left a paragraph out")
        elif insertions and "\n\n" in paragraph.new.prose.strip():
            reason = f"the model added {quote_texts(insertions[0].new.text)}"
            yield INVENTED.create_finding(paragraph, reason)
        else:
            yield from _find_imbalance(paragraph, comparison)


def _find_imbalance(paragraph: AlignedPair, comparison: Comparison) -> Iterator[Finding]:
    """Report `paragraph` if its score for dropped or for invented content is too high."""
    length_ratio = comparison.expected_length_ratio
    z_score = compute_length_z_score(
        measure_normalized_length(paragraph.old.prose) * length_ratio,
        measure_normalized_length(paragraph.new.prose),
    )
    old_sentences, new_sentences = paragraph.old.sentences, paragraph.new.sentences
    if len(old_sentences) + len(new_sentences) == 2:
        invented_score = _SINGLE_SENTENCE_WEIGHT * z_score
        dropped_score = -invented_score
    else:
        old_gains, new_gains = [0.0] * len(old_sentences), [0.0] * len(new_sentences)
        is_searchable = len(old_sentences) + len(new_sentences) <= MAX_SEARCHED_SENTENCES
        if is_searchable and _LANGUAGES_WITHOUT_TERMINATORS.isdisjoint(comparison.languages):
            old_gains, new_gains = compute_removal_gains(old_sentences, new_sentences, length_ratio)
        old_language, new_language = comparison.languages
        dropped_score = _score_extra_sentence(
            old_sentences, old_gains, -z_score, paragraph.new, old_language
        )
        invented_score = _score_extra_sentence(
            new_sentences, new_gains, z_score, paragraph.old, new_language
        )
    is_certain = abs(z_score) > _MAX_PLAUSIBLE_Z_SCORE
    if dropped_score > max(_MAX_ACCEPTED_SCORE, invented_score):
        reason = "the translation seems to say less than its source"
        yield DROPPED.create_finding(paragraph, reason, is_certain=is_certain)
    elif invented_score > _MAX_ACCEPTED_SCORE:
        reason = "the translation seems to say more than its source"
        yield INVENTED.create_finding(paragraph, reason, is_certain=is_certain)


def _score_extra_sentence(
    sentences: list[Sentence],
    removal_gains: list[float],
    z_score: float,
    other_range: SentenceRange,
    language: str,
) -> float:
    """Return the highest score for one of `sentences` having no counterpart in `other_range`.

    Returns 0, without searching for names, if no sentence can exceed `_MAX_ACCEPTED_SCORE`.

    `removal_gains` has, for each sentence, the decrease in alignment cost if it is removed.
    `z_score` is positive if `sentences` are longer than expected. `language` is their language.
    """
    candidates = [
        (sentence, gain)
        for sentence, gain in zip(sentences, removal_gains, strict=True)
        if gain + _MAX_COUNTED_NAMES + z_score > _MAX_ACCEPTED_SCORE
    ]
    if not candidates:
        return 0
    other_skeleton = get_consonant_skeleton(other_range.prose)

    def count_missing_names(sentence: Sentence) -> int:
        names = find_names(sentence.text, language)
        prefixes = {get_consonant_skeleton(name.text)[:3] for name in names}
        missing_count = sum(
            len(prefix) == 3 and prefix not in other_skeleton for prefix in prefixes
        )
        return min(_MAX_COUNTED_NAMES, missing_count)

    return max(gain + count_missing_names(sentence) for sentence, gain in candidates) + z_score


TRANSLATION_LENGTH = replace(DROPPED, find=find_translation_length_errors)
