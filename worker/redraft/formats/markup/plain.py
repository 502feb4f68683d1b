"""The parser of plain text, which has no markup but can contain URLs and placeholders.

A span is a range that is not prose, such as a URL. A fragment is a part of a document.
"""

from redraft.formats.markup.scanner import ScannerOptions, SyntaxScanner, finalize_spans
from redraft.formats.markup.spans import Span, SpanCollector

_SCANNER_OPTIONS = ScannerOptions(has_markup=False)


def find_plain_spans(text: str, *, is_fragment: bool = False) -> list[Span]:
    """Return the sorted spans of `text`. A fragment is parsed like a whole document."""
    collector = SpanCollector(text)
    SyntaxScanner(collector, _SCANNER_OPTIONS).scan()
    return finalize_spans(collector)
