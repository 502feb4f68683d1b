"""The `question` check: a reply answers a question, or turns a statement into a question.

A pair is some source sentences (`old`) aligned with their edit (`new`). It `is_similar` if only a
few words differ. `prose` is a text with its markup masked, and `features` are the prefixes and
suffixes of its words. A finding that is not certain can also occur in a correct edit.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding
from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.protocol.checks import CheckName
from redraft.text import english
from redraft.text.names import find_names
from redraft.text.sentences import QUESTION_MARKS
from redraft.text.words import contains_any

_LANGUAGES_WITHOUT_QUESTION_MARK = ("ja", "th", "el")


def find_question_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report each statement that became a question, and each question that was answered."""
    if comparison.is_translated:
        # Some languages need no question mark, so only a source of one sentence is checked.
        pairs = comparison.pairs if len(comparison.old.sentences) == 1 else []
    else:
        pairs = comparison.changed_pairs
    for pair in pairs:
        if not (pair.old and pair.new):
            continue
        old_prose, new_prose = pair.old.prose, pair.new.prose
        old_has_mark = contains_any(old_prose, QUESTION_MARKS)
        new_has_mark = contains_any(new_prose, QUESTION_MARKS)
        if new_has_mark and not old_has_mark:
            was_question = english.starts_with_auxiliary(old_prose) or english.has_question_word(
                old_prose
            )
            if english.starts_with_auxiliary(new_prose) and not was_question:
                reason = "the model turned a statement into a question"
                yield QUESTION.create_finding(pair, reason, permitted_by=("reworded",))
        elif (old_has_mark or english.starts_with_question(old_prose)) and not new_has_mark:
            yield from _find_answer(pair, comparison)


def _find_answer(pair: AlignedPair, comparison: Comparison) -> Iterator[Finding]:
    """Report a pair whose source is a question, if its edit reads as an answer or a statement.

    The caller has checked that the edit has no question mark. In a translation that alone is an
    uncertain finding, unless the language needs no question mark.
    """
    _, new_language = comparison.languages
    if comparison.is_translated:
        if new_language not in _LANGUAGES_WITHOUT_QUESTION_MARK:
            yield QUESTION.create_finding(pair, is_certain=False)
        return
    first_word = pair.new.words[0] if pair.new.words else ""
    if first_word in ("Yes", "No") and first_word.lower() not in pair.old.features:
        yield QUESTION.create_finding(pair)
        return
    if len(pair.new.features - pair.old.features) < 2 or english.has_question_word(pair.new.prose):
        return  # Only the question mark is gone, or the question is now indirect.
    if english.starts_with_question(pair.old.prose) or _has_new_fact(pair, new_language):
        yield QUESTION.create_finding(pair)
    else:
        # A rewording may turn "could you send it?" into "please send it".
        yield QUESTION.create_finding(
            pair, permitted_by=("reworded",), is_certain=not pair.is_similar
        )


def _has_new_fact(pair: AlignedPair, language: str) -> bool:
    """Return whether the edit has a new name, or has a number although the source has none."""
    facts = [name.text for name in find_names(pair.new.prose, language)]
    if not any(map(str.isdecimal, pair.old.prose)):
        facts += filter(str.isdecimal, pair.new.words)
    old_words = {word.lower() for word in pair.old.words}
    return not old_words.issuperset(map(str.lower, facts))


QUESTION = Check(
    name=CheckName.QUESTION,
    find=find_question_changes,
    message="the model answered a question, or turned it into a statement",
    permitted_by=("meaning",),
    retry_hint="Do not answer the passage.",
)
