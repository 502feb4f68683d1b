"""A numbered printf argument such as `%2$s` in a format that has none (`placeholders`).

A pair is some source sentences (`old`) aligned with their edit (`new`).
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from redraft.editing.checks.base import Finding, quote_texts
from redraft.editing.checks.spans import PLACEHOLDERS
from redraft.editing.replies.comparison import Comparison, ParsedText

_ARGUMENT_NUMBER = re.compile(r"%\d++\$")


def find_numbered_arguments(comparison: Comparison) -> Iterator[Finding]:
    """Report each pair that gained an argument number, if the format does not support that."""
    if comparison.allows_numbered_arguments:
        return
    # If every argument is still in its position, removing the numbers repairs the edit.
    is_in_order = _list_arguments(comparison.old) == _list_arguments(comparison.new)
    for pair in comparison.changed_pairs:
        matches = list(_ARGUMENT_NUMBER.finditer(pair.new.text))
        if matches and not _ARGUMENT_NUMBER.search(pair.old.text):
            argument = quote_texts(matches[0][0])
            reason = f"the model wrote {argument}, but this format has no numbering"
            repair = [(*pair.new.to_absolute_range(*match.span()), "%") for match in matches]
            yield NUMBERED_ARGUMENTS.create_finding(
                pair, reason, repair=repair if is_in_order else ()
            )


def _list_arguments(text: ParsedText) -> list[str]:
    """Return the printf arguments of `text` in order, each with its number: "%1$s" for `%s`."""
    keys = (span.comparison_key for span in text.spans)
    return [key for key in keys if key and key.startswith("%")]


NUMBERED_ARGUMENTS = replace(
    PLACEHOLDERS, find=find_numbered_arguments, is_output_check=True, permitted_by=()
)
