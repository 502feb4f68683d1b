"""Renders the changes between two texts word by word."""

from rich.text import Text

from redraft.cli.terminal.output import escape_control_characters
from redraft.text.diffs import compute_changes

_CONTEXT_LENGTH = 120
"""The number of characters that are kept at each end of an abbreviated text."""


def render_word_diff(old_text: str, new_text: str, *, has_color: bool) -> Text:
    """Return `old_text` with removed and added words marked, and unchanged text abbreviated.

    Without `has_color`, the changes have the markers of `git diff --word-diff`.
    """
    if old_text == new_text:
        return Text("(no change)", "dim")
    removed_template, added_template = ("{}", "{}") if has_color else ("[-{}-]", "{{+{}+}}")
    diff, offset = Text(), 0
    for change in compute_changes(old_text, new_text):
        diff.append(abbreviate_text(old_text[offset : change.start]))
        if change.before:
            removed_text = escape_control_characters(change.before)
            diff.append(removed_template.format(removed_text), "red strike")
        if change.after:
            added_text = escape_control_characters(change.after)
            diff.append(added_template.format(added_text), "green underline")
        offset = change.end
    diff.append(abbreviate_text(old_text[offset:].rstrip()))
    return diff


def abbreviate_text(text: str) -> str:
    """Replace the middle of a long `text` by an ellipsis, and escape control characters."""
    if len(text) > 3 * _CONTEXT_LENGTH:
        text = f"{text[:_CONTEXT_LENGTH]}\n[…]\n{text[-_CONTEXT_LENGTH:]}"
    return escape_control_characters(text)
