"""The `cut-off` check: a reply stops in mid-sentence, but the provider reported it complete.

A pair is some source sentences (`old`) aligned with their edit (`new`), and an empty side is falsy.
`prose` is a text with its markup masked. A normalized length is a count of word characters,
weighted by script so that it is comparable across languages.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding
from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.protocol.checks import CheckName
from redraft.text.language import detect_scripts
from redraft.text.length import measure_normalized_length
from redraft.text.sentences import get_final_character, has_sentence_terminator

_SCRIPTS_WITHOUT_TERMINATORS = {"Thai", "Laoo"}
_MAX_MISSING_NORMALIZED_LENGTH = 4
"""An abbreviation such as "p.m." can be translated as one letter without a full stop."""
_MAX_MISSING_FRACTION = 0.3


def find_truncation(comparison: Comparison) -> Iterator[Finding]:
    """Report an edit that ends in a letter or a comma and omits the end of its source.

    The source must end in sentence punctuation. For a translation, the only evidence of an omission
    is the length of the last pair.
    """
    final_character = get_final_character(comparison.new.prose)
    ends_without_terminator = final_character.isalpha() or final_character in ",，、"
    if not (ends_without_terminator and has_sentence_terminator(comparison.old.prose)):
        return
    if detect_scripts(final_character) & _SCRIPTS_WITHOUT_TERMINATORS:
        return
    last_paragraph = next(pair for pair, _ in reversed(comparison.paragraphs) if pair.new)
    last_pair = next(pair for pair in reversed(comparison.pairs) if pair.new)
    # The item of a list needs no full stop.
    if not last_pair.old or any(span.ends_segment for span in last_paragraph.new.spans):
        return
    if comparison.is_translated:
        if _is_translation_too_short(last_pair, comparison.expected_length_ratio):
            yield CUT_OFF.create_finding(last_paragraph)
    elif _ends_inside_source(last_pair):
        yield CUT_OFF.create_finding(last_pair)


def _is_translation_too_short(pair: AlignedPair, length_ratio: float) -> bool:
    """Return whether the edit is well below `length_ratio` times the length of its source."""
    old_length = measure_normalized_length(pair.old.prose)
    missing_length = old_length * length_ratio - measure_normalized_length(pair.new.prose)
    return missing_length > max(_MAX_MISSING_NORMALIZED_LENGTH, _MAX_MISSING_FRACTION * old_length)


def _ends_inside_source(pair: AlignedPair) -> bool:
    """Return whether the last two words of the edit occur in the source, but not at its end."""
    old_words = [word.lower() for word in pair.old.words]
    final_words = [word.lower() for word in pair.new.words[-2:]]
    if len(final_words) < 2 or old_words[-2:] == final_words:
        return False
    ending = " ".join(final_words)
    bigrams = (" ".join(old_words[index : index + 2]) for index in range(len(old_words) - 2))
    return any(bigram.startswith(ending) for bigram in bigrams)  # The last word may be truncated.


CUT_OFF = Check(
    name=CheckName.CUT_OFF,
    find=find_truncation,
    message="the reply stopped in the middle of a sentence",
    permitted_by=("layout",),
    retry_hint="Give the whole passage.",
)
