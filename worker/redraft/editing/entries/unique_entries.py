"""Deduplicates the entries of a file, and groups them by what fits one call.

An entry is one editable string of a structured file: a JSON value, a CSV cell, a PO message or a
subtitle cue. In a sequence, such as subtitles, each entry continues the previous one. A field is a
name in `rules.fields`, which gives the entries that it matches rules of their own.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.sections.prompt_builder import MAX_PRECEDING_TEXT_CHARS
from redraft.editing.sections.splitter import MAX_SINGLE_CALL_TOKENS, Boundary, partition_by_content
from redraft.formats.entry_file import EntryFile
from redraft.formats.markup.document import Document
from redraft.formats.markup.spans import SegmentRole
from redraft.formats.registry import MARKDOWN, PLAIN
from redraft.model import estimate_tokens
from redraft.protocol.entries import Entry, find_matching_fields
from redraft.protocol.formats import Format
from redraft.text.sentences import has_sentence_terminator
from redraft.text.words import Range

_MAX_LABEL_WORDS = 8
_BOUNDARY_PREFIX_CHARS = 200
_MARKDOWN_SYNTAX = re.compile(
    r"</[a-zA-Z]|`[^`'\n]++`|\]\(|\*\w[^*\n]*+\*|^(?:```|#++ .*+\n|[-*] .*+\n|\|)", re.MULTILINE
)
_BRACKETED_PHRASE = re.compile(r"<(?=\w++ \w)([^<>=/\n]++)>")


def detect_entry_format(text: str) -> Format:
    """Return the Markdown format if `text` clearly has markup, and otherwise plain text.

    Parsed as Markdown, "# of items" would be a heading, and an indented line would be code.
    """
    return MARKDOWN.name if _MARKDOWN_SYNTAX.search(text) else PLAIN.name


@dataclass(slots=True, eq=False)
class UniqueEntry:
    """The entries that have the same text, context and rules, and so are edited only once."""

    text: str
    rule_fields: tuple[str, ...]
    """The names in `rules.fields` that match these entries."""
    rule_sources: tuple[str, ...]
    """For each rule set, the entry's text in the version of the file that it compares with."""
    preceding_text: str
    """The end of the previous entry, if the entries form a sequence as subtitle cues do."""
    entries: list[Entry] = field(default_factory=list)

    @property
    def location(self) -> str:
        return self.entries[0].location

    @property
    def context(self) -> str:
        return self.entries[0].context

    def parse_document(self, format: Format, *, is_cue: bool) -> Document:
        """Parse `text`, and set the role of its segments, which determines their final punctuation.

        The entry's own `role` is used if it has one. Otherwise, a single unterminated segment that
        is short, or is a subtitle cue (`is_cue`), becomes a "cell", which gains no final full stop.
        """
        document = Document(self.text, format)
        first_entry = self.entries[0]
        document.allows_numbered_arguments = first_entry.allows_numbered_arguments
        if first_entry.role:
            role = cast(SegmentRole, first_entry.role)
            document.segments = [replace(segment, role=role) for segment in document.segments]
            return document
        is_label = is_cue or len(self.text.split()) <= _MAX_LABEL_WORDS
        if is_label and len(document.segments) == 1 and not has_sentence_terminator(self.text):
            document.segments = [replace(document.segments[0], role="cell")]
        return document

    def restore_padding(self, entry: Entry, edited_text: str) -> str:
        """Return `edited_text` with the whitespace and brackets that `entry` has around `text`."""
        prefix, _, suffix = entry.text.partition(self.text)
        return f"{prefix}{edited_text}{suffix}"


def deduplicate_entries(
    entry_file: EntryFile,
    rule_sets: Sequence[RuleSet],
    source_files: Sequence[EntryFile],
    skipped_locations: Collection[str],
) -> list[UniqueEntry]:
    """Return the unique entries of `entry_file`. `rule_sets[i]` compares with `source_files[i]`.

    Entries at `skipped_locations` are omitted. An entry whose meaning depends on its position (not
    `is_self_contained`) is never merged with another.
    """
    canonical_fields = _map_equivalent_fields(rule_sets)
    source_texts = [
        {entry.location: entry.text for entry in source_file.entries}
        for source_file in source_files
    ]
    unique_entries: dict[object, UniqueEntry] = {}
    preceding_text = ""
    for entry in entry_file.entries:
        if entry.location in skipped_locations:
            continue
        text = _strip_padding(entry.text)
        rule_fields = tuple(
            canonical_fields[name] for name in find_matching_fields(entry.path, canonical_fields)
        )
        rule_sources = tuple(
            (entry.source_text or texts.get(entry.location, text)).strip() for texts in source_texts
        )
        key: object = entry
        if entry.is_self_contained:
            key = (text, entry.serialized_context, entry.role, rule_fields, rule_sources)
        if key not in unique_entries:
            unique_entries[key] = UniqueEntry(text, rule_fields, rule_sources, preceding_text)
        unique_entries[key].entries.append(entry)
        if entry_file.is_sequence:
            preceding_text = text[-MAX_PRECEDING_TEXT_CHARS:]
    return list(unique_entries.values())


def group_entries(entries: Sequence[UniqueEntry], *, is_sequence: bool) -> list[list[UniqueEntry]]:
    """Return groups that each fit one call, and whose entries have the same rules.

    Outside a sequence, equal texts go to different groups, because a prompt attributes each context
    to an entry by quoting its text.
    """
    compatible_entries: dict[object, list[UniqueEntry]] = {}
    occurrence_counts = Counter[object]()
    for entry in entries:
        text_key = entry.rule_fields, entry.text
        if not is_sequence:
            occurrence_counts[text_key] += 1
        group_key = entry.rule_fields, occurrence_counts[text_key]
        compatible_entries.setdefault(group_key, []).append(entry)
    return [
        group for candidates in compatible_entries.values() for group in _split_by_size(candidates)
    ]


def _map_equivalent_fields(rule_sets: Sequence[RuleSet]) -> dict[str, str]:
    """Map each field to the first one with equal rules, so that their entries can share a call."""
    first_name_by_rules: dict[str, str] = {}
    canonical_fields = {}
    for rule_set in rule_sets:
        for name in rule_set.rules.fields:
            rules_key = repr([other_set.rules.fields.get(name) for other_set in rule_sets])
            canonical_fields[name] = first_name_by_rules.setdefault(rules_key, name)
    return canonical_fields


def _strip_padding(text: str) -> str:
    """Strip whitespace, and the brackets that would make "<Select a country>" parse as a tag."""
    text = text.strip()
    match = _BRACKETED_PHRASE.fullmatch(text)
    return match[1].strip() if match else text


def _split_by_size(entries: list[UniqueEntry]) -> list[list[UniqueEntry]]:
    """Split `entries` into runs of up to `MAX_SINGLE_CALL_TOKENS`, preferably between sentences."""
    sizes = [estimate_tokens(entry.text) for entry in entries]
    boundaries = [
        Boundary(has_sentence_terminator(entry.preceding_text), entry.text[:_BOUNDARY_PREFIX_CHARS])
        for entry in entries
    ]
    index_ranges: list[Range] = []
    for start, end in partition_by_content(sizes, boundaries, MAX_SINGLE_CALL_TOKENS):
        # A prompt costs as much as 40 short entries, so a run joins the previous one if it fits.
        if index_ranges and sum(sizes[index_ranges[-1][0] : end]) <= MAX_SINGLE_CALL_TOKENS:
            index_ranges[-1] = (index_ranges[-1][0], end)
        else:
            index_ranges.append((start, end))
    return [entries[start:end] for start, end in index_ranges]
