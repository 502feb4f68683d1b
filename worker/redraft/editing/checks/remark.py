"""The `remark` check: a reply starts or ends with a comment on the edit, such as "Here it is:".

Remarks are recognized by their form and not by their words, so this works in any language.

A pair is some source sentences (`old`) aligned with their edit (`new`), and an insertion has a
falsy `old`. `prose` is a text with its markup masked, and `features` are the prefixes and suffixes
of its words. A preamble is the start of the reply up to a colon in its first line. A finding that
is not certain can also occur in a correct edit.
"""

import re
from collections.abc import Iterator

from rapidfuzz import fuzz

from redraft.editing.checks.base import Check, Finding, quote_texts
from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.protocol.checks import CheckName
from redraft.text.length import measure_normalized_length
from redraft.text.sentences import QUESTION_MARKS, get_final_character
from redraft.text.words import contains_any, extract_features, split_words

_PREAMBLE = re.compile(r"(?P<words>[^\n:：]{1,160}+)[:：][*_]*+(?P<whitespace>\s++|(?<=：))(?=\S)")
_PARENTHETICAL = re.compile(r"[*_]*[(\[（].*[)\]）][*_.]*", re.DOTALL)
_COLONS = ":："
_CLAUSE_SEPARATORS = f'{_COLONS},–—-"“'
_MAX_LABEL_WORDS = 2
_MIN_SOURCE_SIMILARITY = 80
_MAX_COMPARED_CHARS = 400


def find_remarks(comparison: Comparison) -> Iterator[Finding]:
    yield from _find_opening_remark(comparison)
    yield from _find_closing_remark(comparison)


def _find_opening_remark(comparison: Comparison) -> Iterator[Finding]:
    """Report an added first line or label that ends in a colon. The repair deletes it.

    In a translation, a preamble that is only suspected from its length is reported as uncertain,
    without a repair.
    """
    preamble = _PREAMBLE.match(comparison.new.text)
    if not preamble or comparison.new.prose[preamble.end("words")] not in _COLONS:
        return
    first_pair = comparison.pairs[0]
    if _is_preamble_added(preamble, comparison):
        # A list may need an introduction, and a step that adds content may have meant a label.
        precedes_list = comparison.new.text.startswith(("- ", "* ", "1. "), preamble.end())
        can_be_content = precedes_list or len(split_words(preamble["words"])) <= _MAX_LABEL_WORDS
        yield REMARK.create_finding(
            first_pair,
            f"the model began with the remark {quote_texts(preamble[0])}",
            permitted_by=("invented", "layout") if can_be_content else (),
            repair=[(0, preamble.end(), "")],
        )
    elif comparison.is_translated and _is_preamble_surplus(preamble[0], comparison):
        reason = f"the model began with what may be a remark: {quote_texts(preamble[0])}"
        yield REMARK.create_finding(first_pair, reason, is_certain=False)


def _is_preamble_added(preamble: re.Match[str], comparison: Comparison) -> bool:
    """Return whether `preamble` is separate from the edit and is not from the source."""
    first_pair = comparison.pairs[0]
    has_own_line = "\n" in preamble["whitespace"] and not contains_any(
        first_pair.old.prose, _COLONS
    )
    if comparison.is_translated:
        return has_own_line and not first_pair.old
    # The part of the source that the preamble could be an edit of.
    source_start = comparison.old.prose[: preamble.end() + 20]
    following_text = comparison.new.text[preamble.end() : preamble.end() + 80]
    is_separate = (
        not first_pair.old
        or has_own_line
        or split_words(source_start.lower())[:2] == split_words(following_text.lower())[:2]
        or _is_closer_without_prefix(first_pair, preamble.end())
    )
    features = extract_features(preamble["words"])
    return is_separate and 3 * len(features & extract_features(source_start)) < len(features)


def _is_preamble_surplus(preamble: str, comparison: Comparison) -> bool:
    """Return whether `preamble` makes a translation too long and matches no source clause.

    It must be longer than a label, and the start of the source must have no clause separator.
    """
    old_prose, new_prose = comparison.pairs[0].old.prose, comparison.pairs[0].new.prose
    expected_length = measure_normalized_length(old_prose) * comparison.expected_length_ratio
    excess_length = measure_normalized_length(new_prose) - expected_length
    return (
        excess_length > measure_normalized_length(preamble) / 2
        and len(split_words(preamble)) > _MAX_LABEL_WORDS
        and not contains_any(old_prose[: 3 * len(preamble)], _CLAUSE_SEPARATORS)
    )


def _is_closer_without_prefix(pair: AlignedPair, prefix_length: int) -> bool:
    """Return whether the edit is more similar to its source without its first characters."""
    old_text = pair.old.text[:_MAX_COMPARED_CHARS].lower()
    new_text = pair.new.text[: _MAX_COMPARED_CHARS + prefix_length].lower()
    remainder = new_text[prefix_length:]
    has_similar_start = fuzz.ratio(old_text[:5], remainder[:5]) >= 50
    return has_similar_start and fuzz.ratio(old_text, remainder) > max(
        _MIN_SOURCE_SIMILARITY, fuzz.ratio(old_text, new_text)
    )


def _find_closing_remark(comparison: Comparison) -> Iterator[Finding]:
    """Report an added last paragraph that is a question or is in brackets.

    The `invented` check finds it too, but a step that may add content would permit that finding.
    """
    old_text, new_text = comparison.old, comparison.new
    if len(new_text.paragraph_starts) < 2:
        return
    start = new_text.paragraph_starts[-1]
    final_pairs = [pair for pair in comparison.pairs if pair.new and pair.new.end > start]
    if not final_pairs or any(pair.old and pair.shares_words for pair in final_pairs):
        return
    old_ending, new_ending = old_text.prose[old_text.paragraph_starts[-1] :], new_text.prose[start:]
    ends_with_question = contains_any(get_final_character(new_ending), QUESTION_MARKS)
    is_new_question = ends_with_question and not contains_any(old_ending, QUESTION_MARKS)
    is_new_parenthetical = bool(
        _PARENTHETICAL.fullmatch(new_ending)
        and not _PARENTHETICAL.fullmatch(old_ending)
        and len(split_words(new_ending)) > _MAX_LABEL_WORDS
    )
    if is_new_question or is_new_parenthetical:
        reason = f"the model ended with what may be a remark: {quote_texts(new_ending)}"
        yield REMARK.create_finding(final_pairs[0], reason, is_certain=is_new_parenthetical)


REMARK = Check(
    name=CheckName.REMARK, find=find_remarks, repair_priority=2, retry_hint="Add no comment."
)
