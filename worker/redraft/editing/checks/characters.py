"""The `characters` check: a reply has a corrupt character, or loses an emoji.

Its finder also reports words in an unexpected script, under `language`, and Markdown marks that
were added to plain text, under `markup`.

A pair is some source sentences (`old`) aligned with their edit (`new`). A finding's `repair` is the
edits of the reply that undo it, and `permitted_by` lists the step permissions that allow it.
"""

from collections.abc import Iterator

import regex

from redraft.editing.checks.base import Check, Finding, describe_change
from redraft.editing.checks.language import LANGUAGE
from redraft.editing.checks.spans import MARKUP
from redraft.editing.replies.comparison import Comparison
from redraft.editing.steps.permissions import Permissions
from redraft.formats.registry import MARKUP_FORMATS
from redraft.protocol.checks import CheckName
from redraft.text.language import detect_scripts, get_language_scripts

_CORRUPT_CHARACTER = regex.compile(r"[\ufffd\x00-\x08\x0b\x0e-\x1f\x7f-\x9f]")
_EMOJI = regex.compile(r"\p{Emoji_Presentation}")
_MARKDOWN_MARKS = ("**", "`")


def find_character_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report corrupt characters, unexpected scripts, removed emoji and Markdown in plain text.

    Of the first three, a pair gets only the first that applies. A corrupt character is U+FFFD or a
    control character, other than whitespace, that the source does not have.
    """
    old_text, new_text = comparison.old.text, comparison.new.text
    old_format = MARKUP_FORMATS[comparison.old.format]
    new_format = MARKUP_FORMATS[comparison.new.format]
    if not (old_format.has_markup or new_format.has_markup):
        yield from _find_added_markdown(comparison)
    corrupt_characters = {
        character
        for character in set(_CORRUPT_CHARACTER.findall(new_text))
        if character not in old_text
    }
    if old_text.isascii() and new_text.isascii() and not corrupt_characters:
        return
    unexpected_scripts = _detect_unexpected_scripts(comparison)
    for pair in comparison.changed_pairs:
        if corrupt_ranges := [
            pair.new.to_absolute_range(*match.span())
            for match in _CORRUPT_CHARACTER.finditer(pair.new.text)
            if match[0] in corrupt_characters
        ]:
            yield CHARACTERS.create_finding(
                pair, repair=pair.build_revert_edits([], corrupt_ranges)
            )
        elif unexpected_scripts and unexpected_scripts & detect_scripts(pair.new.text):
            permitted_by: Permissions = () if comparison.target_language else ("language",)
            reason = "the model wrote some words in another script"
            yield LANGUAGE.create_finding(pair, reason, permitted_by=permitted_by)
        elif removed_emoji := [
            match for match in _EMOJI.finditer(pair.old.text) if match[0] not in new_text
        ]:
            old_ranges = [pair.old.to_absolute_range(*match.span()) for match in removed_emoji]
            yield CHARACTERS.create_finding(
                pair,
                describe_change([match[0] for match in removed_emoji], []),
                permitted_by=("reworded",),
                repair=pair.build_revert_edits(old_ranges),
            )


def _detect_unexpected_scripts(comparison: Comparison) -> set[str]:
    """Return the edit's new scripts, except Latin, Greek and the scripts of a target language.

    The result is empty for a translation whose language is unknown.
    """
    scripts = detect_scripts(comparison.new.text) - detect_scripts(comparison.old.text)
    scripts -= {"Latn", "Grek"}
    if not comparison.is_translated:
        return scripts
    _, new_language = comparison.languages
    return scripts - get_language_scripts(new_language) if new_language else set()


def _find_added_markdown(comparison: Comparison) -> Iterator[Finding]:
    """Report the Markdown marks that a model added to plain text. The repair deletes them."""
    for mark in _MARKDOWN_MARKS:
        if mark not in comparison.new.text or mark in comparison.old.text:
            continue
        for pair in comparison.changed_pairs:
            matches = regex.finditer(regex.escape(mark), pair.new.text)
            if repair := [(*pair.new.to_absolute_range(*match.span()), "") for match in matches]:
                reason = describe_change([], [mark])
                yield MARKUP.create_finding(
                    pair, reason, permitted_by=("layout", "code"), repair=repair
                )


CHARACTERS = Check(
    name=CheckName.CHARACTERS,
    find=find_character_changes,
    message="the reply contained a corrupt character",
)
