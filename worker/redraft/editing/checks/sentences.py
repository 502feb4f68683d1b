"""The checks `dropped`, `invented`, `order`, `rewritten` and `unrelated`.

They report whole sentences and clauses, from the alignment of an edit in the source's language. For
translations, see translation_length.py.

A pair is some source sentences (`old`) aligned with their edit (`new`). An insertion has a falsy
`old`, and a deletion a falsy `new`. A pair `is_similar` if only a few words differ, and its
`changes` are the offsets of those words. `spans` are the ranges that are not prose, such as code,
and `prose` is a text with them masked. `features` are the prefixes and suffixes of the words. A
finding that is not certain can also occur in a correct edit. A doubt is a warning to the user about
an edit that is kept.
"""

from collections.abc import Iterator

from rapidfuzz import fuzz

from redraft.editing.checks.base import Check, Finding, describe_change, quote_texts
from redraft.editing.replies.comparison import AlignedPair, Comparison, SentenceRange
from redraft.protocol.checks import CheckName
from redraft.text.words import WORD, Edit, split_words

# On JFLEG, corrections remove or add a run of this many words in under 1 sentence in 500.
_MIN_CLAUSE_WORDS = 6
# Even a free paraphrase keeps one of this many long words.
_MIN_UNRELATED_WORDS = 6
_MIN_RESPELLED_SIMILARITY = 55
_MAX_COMPARED_CHARS = 2000
_MAX_WHITESPACE_LOOKBEHIND_CHARS = 80


def find_sentence_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report the sentences and clauses that were moved, removed, added or replaced."""
    if WORD.search(comparison.old.prose) and not WORD.search(comparison.new.prose):
        yield _report_reply_without_words(comparison)
    if comparison.is_translated:
        return
    pairs = comparison.pairs
    for index, pair in enumerate(pairs):
        if pair.is_moved:
            yield ORDER.create_finding(pair)
        elif pair.old.text == pair.new.text:
            continue
        elif not pair.new:
            yield from _find_dropped_sentence(pair, _get_linked_neighbors(pairs, index))
        elif not pair.old:
            yield from _find_added_sentence(pair, _get_linked_neighbors(pairs, index), comparison)
        elif pair.shares_words:
            yield from _find_clause_change(pair)
        else:
            yield from _find_replaced_sentence(pair, comparison)


def _report_reply_without_words(comparison: Comparison) -> Finding:
    """Return the `dropped` finding for a reply that has only spans or punctuation."""
    # A redaction may leave only "[NAME]" of a cell, and a translation "%s/%s" of "%s of %s".
    span_kinds = {span.kind for span in comparison.new.spans if span.is_word}
    first_paragraph, _ = comparison.paragraphs[0]
    return DROPPED.create_finding(
        first_paragraph,
        "the reply contained none of the text",
        permitted_by=("names", "phones") if span_kinds == {"syntax"} else (),
        is_certain=not span_kinds or len(split_words(comparison.old.prose)) > 1,
    )


def _get_linked_neighbors(pairs: list[AlignedPair], index: int) -> list[AlignedPair]:
    """Return the pairs next to `index` that have both a source and an edit."""
    return [pair for pair in pairs[max(0, index - 1) : index + 2] if pair.old and pair.new]


def _find_dropped_sentence(pair: AlignedPair, neighbors: list[AlignedPair]) -> Iterator[Finding]:
    """Report the source sentence of `pair`, which has no edit. `neighbors` are adjacent pairs."""
    if pair.old.spans and not pair.old.words:  # The checks in spans.py report this.
        return
    # A neighbor that gained enough words may now paraphrase the sentence.
    gained_feature_count = sum(
        len(neighbor.new.features - neighbor.old.features)
        for neighbor in neighbors
        if neighbor.paragraph_index == pair.paragraph_index
    )
    is_certain = gained_feature_count < len(pair.old.features) or all(
        neighbor.is_similar for neighbor in neighbors
    )
    yield DROPPED.create_finding(pair, is_certain=is_certain)


def _find_added_sentence(
    pair: AlignedPair, neighbors: list[AlignedPair], comparison: Comparison
) -> Iterator[Finding]:
    """Report the edit of `pair`, which has no source, with a repair if it can be deleted."""
    if pair.new.spans and not pair.new.words:  # The checks in spans.py report this.
        return
    # The sentence may paraphrase words that its neighbors lost.
    lost_feature_count = sum(
        len(neighbor.old.features - neighbor.new.features) for neighbor in neighbors
    )
    is_certain = 2 * lost_feature_count < len(pair.new.features) or all(
        neighbor.is_similar for neighbor in neighbors
    )
    # A heading or a table's header needs words of its own, and a cell cannot be deleted.
    roles = {span.role for span in pair.new.spans}
    is_title = bool(roles & {"heading", "cell"}) and len(pair.new.words) < _MIN_CLAUSE_WORDS
    is_removable = (
        is_certain
        and neighbors
        and "cell" not in roles
        and not _is_edit_of_echoed_source(pair.new, neighbors, comparison)
    )
    yield INVENTED.create_finding(
        pair,
        f"the model added {quote_texts(pair.new.text)}",
        permitted_by=("layout", "invented") if is_title else ("invented",),
        is_certain=is_certain,
        repair=[_build_removal_edit(pair.new)] if is_removable else [],
    )


def _is_edit_of_echoed_source(
    added_range: SentenceRange, neighbors: list[AlignedPair], comparison: Comparison
) -> bool:
    """Return whether `added_range` may be the real edit of a neighbor that the reply also repeats.

    The aligner links the source to its verbatim copy, so deleting `added_range` loses the edit.
    """
    return (
        added_range.text.strip() not in comparison.old.text
        and 2 * len(added_range.features & comparison.old.features) > len(added_range.features)
        and any(
            neighbor.old.text.strip() in neighbor.new.text
            and neighbor.old.features & added_range.features
            for neighbor in neighbors
        )
    )


def _build_removal_edit(added_range: SentenceRange) -> Edit:
    """Return the edit that deletes `added_range` and its separator with fewer line breaks."""
    text = added_range.parent.text
    start, end = added_range.stripped_range
    search_start = max(0, start - _MAX_WHITESPACE_LOOKBEHIND_CHARS)
    whitespace_start = search_start + len(text[search_start:start].rstrip())
    if text[end : added_range.end].count("\n") > text[whitespace_start:start].count("\n"):
        return whitespace_start, end, ""
    return start, added_range.end, ""


def _find_clause_change(pair: AlignedPair) -> Iterator[Finding]:
    """Report a long run of words that was added to a sentence or removed from it.

    Only the first run is reported. If the word count changed by a clause's length but no single run
    explains it, an extreme change of length is reported instead.
    """
    if abs(len(pair.new.text) - len(pair.old.text)) < _MIN_CLAUSE_WORDS:
        return  # Each word takes at least one character.
    word_growth = len(pair.new.words) - len(pair.old.words)
    if abs(word_growth) < _MIN_CLAUSE_WORDS:
        return
    is_longer = word_growth > 0
    old_text, new_text = pair.old.parent, pair.new.parent
    for old_start, old_end, new_start, new_end in pair.changes:
        old_prose, new_prose = old_text.prose[old_start:old_end], new_text.prose[new_start:new_end]
        min_count, max_count = sorted((len(split_words(old_prose)), len(split_words(new_prose))))
        clause_word_count = max_count - min_count
        is_clause = min_count < 3 and clause_word_count >= _MIN_CLAUSE_WORDS
        if not is_clause or (len(new_prose) > len(old_prose)) != is_longer:
            continue
        if is_longer:
            check, reason = INVENTED, describe_change([], [new_text.text[new_start:new_end]])
        else:
            check, reason = DROPPED, describe_change([old_text.text[old_start:old_end]], [])
        is_certain = clause_word_count > _MIN_CLAUSE_WORDS + 1 and _is_strict_extension(pair)
        yield check.create_finding(
            pair, reason, is_certain=is_certain, is_plausible_in_rewording=True
        )
        return
    yield from _find_extreme_length_change(pair)


def _is_strict_extension(pair: AlignedPair) -> bool:
    """Return whether the longer side has nearly all words of the shorter, and many more."""
    shorter_features, longer_features = sorted((pair.old.features, pair.new.features), key=len)
    contains_shorter = len(shorter_features & longer_features) >= 0.9 * len(shorter_features)
    return contains_shorter and len(longer_features - shorter_features) >= 2 * _MIN_CLAUSE_WORDS


def _find_extreme_length_change(pair: AlignedPair) -> Iterator[Finding]:
    """Report, as uncertain, an edit with well over twice or under half its source's word count."""
    old_count, new_count = len(pair.old.words), len(pair.new.words)
    if new_count > 2 * (old_count + _MIN_CLAUSE_WORDS):
        yield INVENTED.create_finding(
            pair, "the edit is far longer than its source", is_certain=False
        )
    elif old_count > 2 * new_count + _MIN_CLAUSE_WORDS:
        yield DROPPED.create_finding(
            pair, "the edit is far shorter than its source", is_certain=False
        )


def _find_replaced_sentence(pair: AlignedPair, comparison: Comparison) -> Iterator[Finding]:
    """Report a pair that the aligner linked by length, because it shares too few words.

    A pair that is only respelled is not reported. Any other is `rewritten`, unless it is very
    short. It is also `unrelated` if it had several long words, and no long word of its edit occurs
    in the whole source. An extreme change of length is reported too.
    """
    old_prose = pair.old.prose.lower()[:_MAX_COMPARED_CHARS]
    new_prose = pair.new.prose.lower()[:_MAX_COMPARED_CHARS]
    if fuzz.ratio(old_prose, new_prose) >= _MIN_RESPELLED_SIMILARITY:
        return  # Only the spelling of the words differs.
    reason = f"the model replaced a sentence with {quote_texts(pair.new.text)}"
    if len(pair.old.words) > 1 or len(pair.new.words) > 2:
        yield REWRITTEN.create_finding(pair, reason)
    old_prefixes, new_prefixes = (
        _get_long_word_prefixes(pair.old),
        _get_long_word_prefixes(pair.new),
    )
    is_only_pair = len(comparison.pairs) == 1
    min_word_count = _MIN_UNRELATED_WORDS // 2 if is_only_pair else _MIN_UNRELATED_WORDS
    if (
        len(old_prefixes) >= min_word_count
        and new_prefixes
        and new_prefixes.isdisjoint(comparison.old.features)
    ):
        is_certain = is_only_pair and len(old_prefixes) >= _MIN_UNRELATED_WORDS
        yield UNRELATED.create_finding(pair, reason, is_certain=is_certain)
    yield from _find_extreme_length_change(pair)


def _get_long_word_prefixes(sentences: SentenceRange) -> set[str]:
    return {word[:4].lower() for word in sentences.words if len(word) > 3}


def _is_inside_source_sentence(finding: Finding) -> bool:
    """Return whether `finding` is about words that were added inside a source sentence.

    Such words are easy to overlook, so the doubt quotes them.
    """
    return bool(finding.pair.old)


DROPPED = Check(
    name=CheckName.DROPPED,
    find=find_sentence_changes,
    message="the model left a sentence out",
    permitted_by=("dropped",),
    retry_hint="Leave nothing out.",
    hint_requires_declared_step=True,
)
INVENTED = Check(
    name=CheckName.INVENTED,
    find=find_sentence_changes,
    permitted_by=("invented",),
    keeps_reason_if_permitted=_is_inside_source_sentence,
    repair_priority=1,
    retry_hint="Add nothing.",
    hint_requires_declared_step=True,
)
ORDER = Check(
    name=CheckName.ORDER,
    find=find_sentence_changes,
    message="the model moved a sentence",
    permitted_by=("whole",),
)
REWRITTEN = Check(name=CheckName.REWRITTEN, find=find_sentence_changes, permitted_by=("reworded",))
UNRELATED = Check(
    name=CheckName.UNRELATED, find=find_sentence_changes, permitted_by=("invented", "meaning")
)
