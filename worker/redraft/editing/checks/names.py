"""The `names` check: a reply replaces, removes or adds a proper name.

A name is one capitalized word. A pair is some source sentences (`old`) aligned with their edit
(`new`). It `is_similar` if only a few words differ, and its `changes` are the offsets of those
words. `prose` is a text with its markup masked. Well-known names are those of countries, languages,
months and weekdays. A finding that is not certain can also occur in a correct edit.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from redraft.editing.checks.base import Check, Finding, describe_change, get_change_permissions
from redraft.editing.checks.fact_diff import diff_facts
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.protocol.checks import CheckName
from redraft.text.language import detect_scripts, get_language_scripts
from redraft.text.names import (
    NOUN_CAPITALIZING_LANGUAGES,
    Name,
    find_names,
    get_consonant_skeleton,
    get_well_known_names,
    is_similar_spelling,
    romanize_text,
)
from redraft.text.similarity import score_containment

# For translations. Tuned on the first half of NTREX, where they cause a doubt in 1 correctly
# translated paragraph in 50.
_MAX_RELATIVE_DISTANCE = 0.04
_MIN_COGNATE_SCORE = 70
_MIN_SAME_SPELLING_SCORE = 90
_MAX_TITLE_SEPARATOR_CHARS = 4
# These two keep the time linear in an extremely long sentence.
_MAX_SCANNED_CHARS = 4000
_MAX_COMPARED_WORDS = 200


def find_name_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report the names that were replaced, removed or added.

    A new spelling is reported only in a full name, where it may denote another person, and then as
    uncertain. In a translation, only replacements are reported.
    """
    if comparison.is_translated:
        for paragraph, _ in comparison.paragraphs:
            yield from _find_replacement_in_translation(paragraph, comparison)
        return
    language, _ = comparison.languages
    source_prefix = comparison.old.prose[:_MAX_SCANNED_CHARS]
    get_source_names = cache(lambda: {name.text for name in find_names(source_prefix, language)})

    def is_source_name(word: str) -> bool:
        return word in source_prefix and word in get_source_names()

    for pair, _, _, removed_names, added_names in diff_facts(
        comparison,
        comparison.pairs,
        extract_facts=find_names,
        select_missing=_select_missing_names,
        can_differ=_has_capitalized_difference,
    ):
        if pair.old and pair.new and (removed_names or added_names):
            yield from _find_same_language_changes(pair, removed_names, added_names, language)
        elif pair.old.words and pair.new.words and pair.old.words[0] != pair.new.words[0]:
            yield from _find_replaced_first_word(pair, is_source_name)


def _has_capitalized_difference(pair: AlignedPair) -> bool:
    """Return whether a word that only one side of `pair` has contains a capital letter."""
    return pair.differing_words != pair.differing_words.lower()


def _select_missing_names(
    names: list[Name], ranges: list[SentenceRange], _range_names: list[Name]
) -> list[Name]:
    """Return the `names` that are not a word of `ranges`, in any letter case."""
    words = {word.lower() for sentences in ranges for word in sentences.words}
    return [name for name in names if name.text.lower() not in words]


def _find_replaced_first_word(
    pair: AlignedPair, is_source_name: Callable[[str], bool]
) -> Iterator[Finding]:
    """Report a first word that was replaced by a name from elsewhere in the source.

    A capital at the start of a sentence does not show whether the word is a name.

    `is_source_name(word)` is whether the source uses `word` as a name. The finding is certain only
    if that is true of the replaced word too.
    """
    old_word, new_word = pair.old.words[0], pair.new.words[0]
    if pair.old.words[1:3] != pair.new.words[1:3] or not old_word.istitle():
        return
    if (
        new_word not in pair.old.words
        and is_source_name(new_word)
        and not is_similar_spelling(old_word, new_word)
    ):
        removed_names, added_names = (
            [_get_first_word_as_name(pair.old)],
            [_get_first_word_as_name(pair.new)],
        )
        yield _report_names(pair, removed_names, added_names, is_certain=is_source_name(old_word))


def _get_first_word_as_name(sentences: SentenceRange) -> Name:
    word = sentences.words[0]
    start = sentences.prose.index(word)
    return Name(start, start + len(word), word, has_capitalized_neighbor=False)


def _find_same_language_changes(
    pair: AlignedPair, removed_names: list[Name], added_names: list[Name], language: str
) -> Iterator[Finding]:
    """Report the `removed_names` and `added_names` that are more than a change of spelling."""
    old_words, new_words = set(pair.old.words), set(pair.new.words)
    unexplained_removed = _exclude_respelled(
        removed_names, new_words - old_words, pair.new, language
    )
    unexplained_added = _exclude_respelled(added_names, old_words - new_words, pair.old, language)
    if unexplained_removed or unexplained_added:
        # Without a replacement, the word may not have been a name, or may be a pronoun now.
        is_replaced = _is_replacement(pair, unexplained_removed, unexplained_added)
        is_certain = is_replaced and pair.is_similar
        if is_certain or language not in NOUN_CAPITALIZING_LANGUAGES:
            yield _report_names(
                pair,
                unexplained_removed,
                unexplained_added,
                is_certain=is_certain,
                is_replaced=is_replaced,
            )
    elif doubtful_names := [
        name
        for name in removed_names
        if _may_be_different_person(name, added_names[:_MAX_COMPARED_WORDS], language)
    ]:
        yield _report_names(pair, doubtful_names, added_names, is_certain=False)


def _exclude_respelled(
    names: list[Name], unshared_words: set[str], other_range: SentenceRange, language: str
) -> list[Name]:
    """Return the `names` that have no other spelling in `other_range`.

    `unshared_words` are the words that only `other_range` has.
    """
    if not names:
        return []
    candidates = sorted(unshared_words)[:_MAX_COMPARED_WORDS]
    joined_words = "".join(other_range.words).lower()

    def is_respelled(name: str) -> bool:
        if name.lower() in joined_words:
            return True  # Words were joined or split.
        return any(
            is_similar_spelling(name, word)
            and not _are_distinct_known_names(name.lower(), word.lower(), language)
            for word in candidates
        )

    respelled_names = set(filter(is_respelled, {name.text for name in names}))
    return [name for name in names if name.text not in respelled_names]


def _are_distinct_known_names(left_name: str, right_name: str, language: str) -> bool:
    """Return whether they are two different well-known names, like "austria" and "australia"."""
    has_same_stem = left_name.startswith(right_name[:-1]) or right_name.startswith(left_name[:-1])
    return {left_name, right_name} <= get_well_known_names(language) and not has_same_stem


def _is_replacement(pair: AlignedPair, removed_names: list[Name], added_names: list[Name]) -> bool:
    """Return whether a name and another capitalized word have the same position in the pair.

    The other word need not be a detected name: it can be the first word of the sentence.

    If both lists are non-empty, the result is True regardless of positions.
    """
    if removed_names and added_names:
        return True
    removed_starts = {pair.old.start + name.start for name in removed_names}
    added_starts = {pair.new.start + name.start for name in added_names}
    old_text, new_text = pair.old.parent.text, pair.new.parent.text
    return any(
        (old_start in removed_starts and new_text[new_start:new_end].istitle())
        or (new_start in added_starts and old_text[old_start:old_end].istitle())
        for old_start, old_end, new_start, new_end in pair.changes
    )


def _may_be_different_person(name: Name, added_names: list[Name], language: str) -> bool:
    """Return whether `name` is part of a full name and was respelled, as "Jon" to "John".

    A spelling in `added_names` that differs only by a final "s", or is well known, makes it False.
    """
    spellings = [
        added_name.text
        for added_name in added_names
        if is_similar_spelling(name.text, added_name.text)
    ]
    is_inflected = any(spelling.rstrip("s") == name.text.rstrip("s") for spelling in spellings)
    is_well_known = any(
        spelling.lower() in get_well_known_names(language) for spelling in spellings
    )
    return name.has_capitalized_neighbor and bool(spellings) and not (is_inflected or is_well_known)


def _find_replacement_in_translation(
    paragraph: AlignedPair, comparison: Comparison
) -> Iterator[Finding]:
    """Report a single new name that has the position of a missing one.

    Many capitalized words are translated, so a missing or a new name alone is no evidence.
    """
    old_range, new_range = paragraph.old, paragraph.new
    old_language, new_language = comparison.languages
    added_names = _find_unmatched_names(new_range, old_range, new_language, _MIN_COGNATE_SCORE)
    if len(added_names) != 1:
        return
    added_position = added_names[0].start / len(new_range.text)
    # If the languages differ in script, a name that keeps its script is evidence at any position.
    is_position_irrelevant = get_language_scripts(old_language) != get_language_scripts(
        new_language
    )
    for name in _find_unmatched_names(
        old_range, new_range, old_language, _MIN_SAME_SPELLING_SCORE, compares_counts=True
    ):
        is_nearby = abs(name.start / len(old_range.text) - added_position) < _MAX_RELATIVE_DISTANCE
        has_same_script = detect_scripts(name.text) == detect_scripts(added_names[0].text)
        if (is_position_irrelevant or is_nearby) and has_same_script:
            yield _report_names(paragraph, [name], added_names, is_certain=False)
            return


def _find_unmatched_names(
    side: SentenceRange,
    other_range: SentenceRange,
    language: str,
    min_match_score: int,
    *,
    compares_counts: bool = False,
) -> list[Name]:
    """Return the single-word names of `side` that nothing in `other_range` resembles.

    Well-known names, such as countries, are ignored. With `compares_counts`, a name that
    `other_range` has fewer times is returned too.

    Only title-case names of over three letters count. A name resembles `other_range` if its first
    three consonants match a word's, or if its fuzzy substring score (0 to 100) reaches
    `min_match_score`.
    """
    names = [
        name
        for name in find_names(side.prose, language)
        if name.text.istitle() and len(name.text) > 3
    ]
    if not names:
        return []
    other_romanized = romanize_text(other_range.prose)
    counts, other_counts = Counter(side.words), Counter(other_range.words)
    other_skeleton_prefixes = {
        prefix
        for word in other_range.words
        if not word.islower() and len(prefix := get_consonant_skeleton(word)[:3]) == 3
    }

    def is_unmatched(name: str) -> bool:
        if name in other_counts:
            return compares_counts and other_counts[name] < counts[name]
        if name.lower() in get_well_known_names(language):
            return False
        if get_consonant_skeleton(name)[:3] in other_skeleton_prefixes:
            return False
        return score_containment(romanize_text(name), other_romanized) < min_match_score

    return _exclude_adjacent_names([name for name in names if is_unmatched(name.text)])


def _exclude_adjacent_names(names: list[Name]) -> list[Name]:
    """Return the `names` that are not next to another one of them.

    Adjacent unmatched names are usually a translated title, such as "White House".
    """
    adjacent_names = {
        name
        for left_name, right_name in pairwise(names)
        if right_name.start - left_name.end <= _MAX_TITLE_SEPARATOR_CHARS
        for name in (left_name, right_name)
    }
    return [name for name in names if name not in adjacent_names]


def _report_names(
    pair: AlignedPair,
    removed_names: list[Name],
    added_names: list[Name],
    *,
    is_certain: bool,
    is_replaced: bool = False,
) -> Finding:
    """Return the finding. `is_replaced` makes it a replacement even if one list is empty.

    Only a certain finding has a repair, which reverts the changed words.
    """
    old_ranges = [pair.old.to_absolute_range(name.start, name.end) for name in removed_names]
    new_ranges = [pair.new.to_absolute_range(name.start, name.end) for name in added_names]
    added_texts = [name.text for name in added_names]
    permitted_by = get_change_permissions(
        NAMES,
        is_removed=is_replaced or bool(removed_names),
        is_added=is_replaced or bool(added_names),
    )
    return NAMES.create_finding(
        pair,
        describe_change([name.text for name in removed_names], added_texts),
        permitted_by=permitted_by,
        is_certain=is_certain,
        repair=pair.build_revert_edits(old_ranges, new_ranges) if is_certain else [],
        added_texts=added_texts,
    )


NAMES = Check(
    name=CheckName.NAMES,
    find=find_name_changes,
    permitted_by=("names", "replaces"),
    if_named_in_instruction="permit",
    can_repair_rewording=False,
    retry_hint="Keep every name as it is.",
    hint_requires_declared_step=True,
)
