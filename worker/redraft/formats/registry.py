"""The table of formats: each format's name, suffixes, media type, parser, merger and properties.

Code that treats formats differently reads a property from this table, and does not compare names.
To add a text format, subclass `EntryFile`, add its name to `protocol/formats.py`, and add a row to
`FORMATS`.

Parsers and mergers are imported on first use, through the `load_*` functions. That minimizes the
CLI's startup time, and lets redraft-client ship this module with only the Word parser.

An entry is a text that is edited separately, such as a JSON string or a CSV cell. A document is one
continuous text. Its spans are the ranges that are not prose, and its segments are the prose between
them, such as paragraphs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from redraft.protocol.formats import AnyFormat, EntryFormat, FileFormat, Format
lazy from redraft.formats.csv import CsvFile
lazy from redraft.formats.entry_file import EntryFile
lazy from redraft.formats.json import JsonFile
lazy from redraft.formats.markup.html import find_html_spans
lazy from redraft.formats.markup.markdown import find_markdown_spans
lazy from redraft.formats.markup.plain import find_plain_spans
lazy from redraft.formats.markup.segment_file import SegmentFile
lazy from redraft.formats.markup.spans import Span
lazy from redraft.formats.merging.block_merge import merge_blocks
lazy from redraft.formats.merging.csv_merge import merge_csv
lazy from redraft.formats.merging.json_merge import merge_json
lazy from redraft.formats.merging.three_way import ThreeWayMerge
lazy from redraft.formats.po.catalog import Catalog
lazy from redraft.formats.po.untranslated import UntranslatedCatalog
lazy from redraft.formats.subtitles import SrtFile, VttFile
lazy from redraft.formats.word.file import WordFile

# `dataclass` evaluates annotations, which would resolve the lazy imports. An alias defers that.
type _EntryParser = type[EntryFile]
type _BinaryParser = type[WordFile]
type _Merger = Callable[[ThreeWayMerge, Any, Any, Any], str]
"""A function that returns the merged text of the parsed `base`, `theirs` and `ours` files."""


class _SpanFinder(Protocol):
    def __call__(self, text: str, *, is_fragment: bool) -> list[Span]: ...


@dataclass(frozen=True, kw_only=True)
class FormatSpec:
    """The properties that every format has."""

    name: FileFormat
    suffixes: tuple[str, ...]
    media_type: str
    data_suffixes: tuple[str, ...] = ()
    """The `suffixes` that data files also use. A directory scan skips files with such a suffix."""
    is_binary: bool = False
    """Whether a file is not text, so that a job receives only the extracted texts."""
    is_catalog: bool = False
    """Whether a file is a gettext catalog: each translation is stored with its source, and the
    header declares the charset."""
    merges_by_key: bool = False
    """Whether the entries have JSON paths, by which an output is matched with its source."""
    has_front_matter: bool = False
    """Whether a file can start with a block of YAML or TOML."""
    has_heading_anchors: bool = False
    """Whether a heading's text determines the fragment that links use for the heading."""
    has_speaker_tags: bool = False
    """Whether `<v Name>` tags, which are outside the entries, can contain personal names."""


@dataclass(frozen=True, kw_only=True)
class TextFormatSpec(FormatSpec):
    """A format that is a valid value of a request's `format` field."""

    name: AnyFormat
    load_merger: Callable[[], _Merger] = lambda: merge_blocks


@dataclass(frozen=True, kw_only=True)
class MarkupFormatSpec(TextFormatSpec):
    """A format whose text is one document."""

    name: Format
    load_span_finder: Callable[[], _SpanFinder]
    has_markup: bool = True
    """Whether the format has markup syntax, unlike plain text."""
    has_block_markers: bool = False
    """Whether the lines of a block can start with a marker, such as `>` or `-`."""
    is_tag_based: bool = False
    """Whether tags delimit the blocks."""


@dataclass(frozen=True, kw_only=True)
class EntryFormatSpec(TextFormatSpec):
    """A format whose text contains entries, each of which is edited separately."""

    name: EntryFormat
    load_parser: Callable[[], _EntryParser]
    load_translation_parser: Callable[[], _EntryParser] | None = None
    """Replaces `load_parser` if a step translates."""


@dataclass(frozen=True, kw_only=True)
class BinaryFormatSpec(FormatSpec):
    """A binary format, which the submitter parses instead of a worker. It has no merger."""

    is_binary: bool = True
    load_parser: Callable[[], _BinaryParser]
    job_format: AnyFormat
    """The `format` of the job that contains the extracted texts."""


MARKDOWN = MarkupFormatSpec(
    name="markdown",
    suffixes=(".md", ".markdown", ".mdx", ".qmd", ".rmd"),
    media_type="text/markdown",
    load_span_finder=lambda: find_markdown_spans,
    has_block_markers=True,
    has_front_matter=True,
    has_heading_anchors=True,
)
HTML = MarkupFormatSpec(
    name="html",
    suffixes=(".html", ".htm"),
    media_type="text/html",
    load_span_finder=lambda: find_html_spans,
    has_front_matter=True,
    is_tag_based=True,
)
PLAIN = MarkupFormatSpec(
    name="plain",
    suffixes=(".txt",),
    media_type="text/plain",
    load_span_finder=lambda: find_plain_spans,
    has_markup=False,
)
JSON = EntryFormatSpec(
    name="json",
    suffixes=(".json", ".arb"),
    data_suffixes=(".json",),
    media_type="application/json",
    load_parser=lambda: JsonFile,
    load_merger=lambda: merge_json,
    merges_by_key=True,
)
CSV = EntryFormatSpec(
    name="csv",
    suffixes=(".csv", ".tsv"),
    data_suffixes=(".csv", ".tsv"),
    media_type="text/csv",
    load_parser=lambda: CsvFile,
    load_merger=lambda: merge_csv,
)
PO = EntryFormatSpec(
    name="po",
    suffixes=(".po", ".pot"),
    media_type="text/x-gettext-translation",
    load_parser=lambda: Catalog,
    load_translation_parser=lambda: UntranslatedCatalog,
    is_catalog=True,
)
SRT = EntryFormatSpec(
    name="srt",
    suffixes=(".srt",),
    media_type="application/x-subrip",
    load_parser=lambda: SrtFile,
)
VTT = EntryFormatSpec(
    name="vtt",
    suffixes=(".vtt",),
    media_type="text/vtt",
    load_parser=lambda: VttFile,
    has_speaker_tags=True,
)
DOCX = BinaryFormatSpec(
    name="docx",
    suffixes=(".docx",),
    media_type="application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    load_parser=lambda: WordFile,
    job_format=JSON.name,
)

FORMATS: dict[str, FormatSpec] = {
    spec.name: spec for spec in (MARKDOWN, HTML, PLAIN, JSON, CSV, PO, SRT, VTT, DOCX)
}
FORMATS_BY_SUFFIX = {suffix: spec for spec in FORMATS.values() for suffix in spec.suffixes}
TEXT_FORMATS = {name: spec for name, spec in FORMATS.items() if isinstance(spec, TextFormatSpec)}
MARKUP_FORMATS = {
    name: spec for name, spec in FORMATS.items() if isinstance(spec, MarkupFormatSpec)
}


def parse_entries(
    text: str, format: AnyFormat, fields: Sequence[str] | None, target_locale: str | None = None
) -> EntryFile:
    """Parse `text` with the parser of `format`. The entries of a document are its segments.

    `fields` selects the keys or columns to edit. `target_locale` is the locale to translate into,
    "" if it is unknown, or None if the text is not translated. A document ignores both.
    """
    spec = TEXT_FORMATS[format]
    if isinstance(spec, MarkupFormatSpec):
        return SegmentFile(text, spec.name)
    assert isinstance(spec, EntryFormatSpec)
    load_parser = spec.load_parser
    if target_locale is not None and spec.load_translation_parser:
        load_parser = spec.load_translation_parser
    return load_parser()(text, fields or (), target_locale)


def merge_files(
    merge: ThreeWayMerge,
    format: AnyFormat,
    base_file: EntryFile,
    their_file: EntryFile,
    our_file: EntryFile,
) -> str:
    """Return the merged text of three files in `format`. Add the conflicts to `merge.conflicts`.

    `base_file` is the previous output, `their_file` is that output with manual corrections, and
    `our_file` is the new output.
    """
    return TEXT_FORMATS[format].load_merger()(merge, base_file, their_file, our_file)
