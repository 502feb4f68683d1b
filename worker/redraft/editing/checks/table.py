"""The `table` check: a reply loses rows of a table. A change of format alone loses none."""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding
from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.formats.markup.spans import Span
from redraft.protocol.checks import CheckName


def find_removed_rows(comparison: Comparison) -> Iterator[Finding]:
    """Report the first table of the source if the edit has fewer table rows in total."""
    old_rows, new_rows = _list_row_starts(comparison.old), _list_row_starts(comparison.new)
    if len(new_rows) < len(old_rows):
        table_start = old_rows[0].start
        paragraph = next(pair for pair, _ in comparison.paragraphs if pair.old.end > table_start)
        reason = f"the model left {len(new_rows)} of a table's {len(old_rows)} rows"
        yield TABLE.create_finding(paragraph, reason)


def _list_row_starts(text: ParsedText) -> list[Span]:
    """Return the markup spans that start a table row. Markdown rows have the name "tr" too."""
    return [span for span in text.spans if span.pair_name == "tr" and span.nesting >= 0]


TABLE = Check(name=CheckName.TABLE, find=find_removed_rows, permitted_by=("dropped", "tables"))
