"""Selects the source class for a file's format."""

from redraft.files.options import FileOptions
from redraft.files.sources.source import File, Source
from redraft.formats.registry import TEXT_FORMATS
from redraft.protocol.formats import FileFormat
lazy from redraft.files.sources.catalog import CatalogSource
lazy from redraft.files.sources.text import TextSource
lazy from redraft.files.sources.word import WordSource


def create_source(file: File, options: FileOptions, format: FileFormat) -> Source:
    """Return the source for `file` in `format`. Parsing is deferred until first use."""
    if not (format_spec := TEXT_FORMATS.get(format)):
        return WordSource(file, options)
    source_class = CatalogSource if format_spec.is_catalog else TextSource
    return source_class(file, options, format_spec.name)
