"""The parser of HTML, including the shortcodes, templates and front matter that a CMS adds.

A span is a range that is not prose, such as a tag. A fragment is a part of a document.
"""

from redraft.formats.markup.front_matter import add_front_matter
from redraft.formats.markup.scanner import ScannerOptions, SyntaxScanner, finalize_spans
from redraft.formats.markup.spans import Span, SpanCollector

_SCANNER_OPTIONS = ScannerOptions(has_html_rules=True)


def find_html_spans(text: str, *, is_fragment: bool = False) -> list[Span]:
    """Return the sorted spans of `text`. A fragment is parsed like a whole document."""
    collector = SpanCollector(text)
    body_start = add_front_matter(collector)
    SyntaxScanner(collector, _SCANNER_OPTIONS).scan(body_start)
    return finalize_spans(collector)
