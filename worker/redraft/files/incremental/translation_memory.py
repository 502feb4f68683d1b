"""Stores the generated text of each entry in a record, for reuse in the next run.

An entry is a separately editable text, such as a paragraph or a JSON string. A record is a hidden
file beside the output. A correction is a manual change to the output. A doubt is a notice that an
edit could not be verified. `cached_texts` maps entries to the texts reused from the record.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from redraft.editing.steps.presets import get_step_spec
from redraft.files.incremental.record import OutputRecord
from redraft.files.incremental.translation_detection import is_translation_of
from redraft.files.plan import Output
from redraft.files.redaction import find_redacting_steps
from redraft.files.sources.source import Source
from redraft.files.sources.text import TextSource
from redraft.formats.digest import compute_digest
from redraft.formats.json import JsonFile
from redraft.formats.markup.document import Document
from redraft.formats.markup.links import update_heading_links
from redraft.formats.merging.json_merge import find_added_texts, find_removed_texts
from redraft.protocol.checks import CheckName
from redraft.protocol.entries import Entry
from redraft.protocol.formats import is_document_format
from redraft.protocol.results import Notice
from redraft.text.words import collapse_whitespace

_DIGEST_FIELDS = ("steps", "refine", "guide", "keep", "rules", "fields")
"""The first inputs of a request digest, in their stored order. Do not extend it: a new field that
declares `Affects.OUTPUT` is appended by `get_output_key_parts`."""


class TranslationMemory:
    """The reusable content of `record`, which describes `existing_output`.

    A JSON output without a record file gets a synthetic record, which stores each entry's source
    text as a placeholder for its generated text. The merge then treats the output's string as a
    correction. A placeholder must never be written, because it is untranslated text.
    """

    def __init__(
        self, source: Source, record: OutputRecord | None, existing_output: Source | None
    ) -> None:
        self._source = source
        self._existing_output = existing_output
        self._record = record or OutputRecord(is_translation=False)
        self._is_same_request = self._record.request == compute_request_digest(source)
        source_digest = compute_digest(source.file.raw_bytes)
        self.is_current = self._is_same_request and self._record.source == source_digest
        """Whether the digests of the source and the request match the record."""

    @staticmethod
    def build_synthetic_record(
        source: TextSource, corrected_entries: Sequence[Entry]
    ) -> OutputRecord:
        """Return a record of a copy of `source`, with placeholders for `corrected_entries`."""
        return OutputRecord(
            request=compute_request_digest(source),
            output=source.text_file.text,
            written=compute_digest(source.file.raw_bytes),
            translations=[(compute_entry_digest(entry), entry.text) for entry in corrected_entries],
        )

    @property
    def can_reuse_output(self) -> bool:
        """Whether the record's whole `output` is used again, without any job."""
        record, existing_output = self._record, self._existing_output
        if not (self.is_current and isinstance(existing_output, TextSource)):
            return False
        if record.is_translation:
            return not self._find_expired_texts()
        # Corrections cannot be matched to a new output that has other entries, such as a summary.
        return not record.translations and existing_output.text_file.text != record.output

    def find_cached_texts(self) -> dict[Entry, str]:
        """Return the generated text of each entry that needs no job.

        The result is empty unless the record is a translation with the same request digest, and the
        request can be applied to single entries.
        """
        source, record = self._source, self._record
        if not (self._is_same_request and record.is_translation) or _requires_whole_text(source):
            return {}
        texts_by_digest: dict[str, list[str]] = {}
        for digest, text in reversed(record.translations):
            texts_by_digest.setdefault(digest, []).append(text)
        expired_texts, cached_texts = self._find_expired_texts(), {}
        for entry in source.entries:
            if texts := texts_by_digest.get(compute_entry_digest(entry)):
                # Identical entries use the texts in order. Extra entries reuse the last text.
                text = texts.pop() if len(texts) > 1 else texts[0]
                if text not in expired_texts:
                    cached_texts[entry] = text
        if isinstance(source, TextSource) and source.format_spec.merges_by_key:
            generated_text = source.parsed_file.serialize(cached_texts)
            leaked_entries = self._find_leaked_entries(cached_texts, generated_text)
            cached_texts = {
                entry: text for entry, text in cached_texts.items() if entry not in leaked_entries
            }
            if cached_texts and source.locale_entry:
                cached_texts |= self._find_cached_locale(source, source.locale_entry)
        return cached_texts

    def find_leaked_placeholders(
        self, cached_texts: Mapping[Entry, str], output: Output
    ) -> set[Entry]:
        """Return the entries whose placeholder a merge of `output` would add to the file."""
        if not self._source.format_spec.merges_by_key:
            return set()
        return self._find_leaked_entries(cached_texts, output.result.text or "")

    def update_cached_links(self, output: Output) -> Output:
        """Return `output` with its links updated for the headings that differ from the record's.

        A cached paragraph may link to a heading that was translated again. `output.result.text` is
        modified in place. A format without heading anchors is returned unchanged.
        """
        format = self._source.format
        if not (self._source.format_spec.has_heading_anchors and is_document_format(format)):
            return output
        text = update_heading_links(Document(self._record.output, format), output.result.text or "")
        output.result.text = text
        return replace(output, content=text)

    def find_cached_doubts(self, cached_texts: Mapping[Entry, str], output: Output) -> list[Notice]:
        """Return the doubts about reused texts, excluding manually corrected texts."""
        source, record = self._source, self._record
        is_whole_output_reused = self.is_current and output.is_precomputed
        if not (record.doubts and (cached_texts or is_whole_output_reused)):
            return []
        entries = source.entries if is_whole_output_reused else cached_texts
        doubts_by_digest: dict[str, list[Notice]] = {}
        for digest, doubt in record.doubts:
            doubts_by_digest.setdefault(digest, []).append(doubt)
        has_locations = not is_document_format(source.job_format)
        doubts = [
            doubt.model_copy(update={"place": entry.location if has_locations else None})
            for entry in entries
            for doubt in doubts_by_digest.get(compute_entry_digest(entry), ())
        ]
        if is_whole_output_reused:
            doubts[:0] = doubts_by_digest.get("", ())
        if not isinstance(self._existing_output, TextSource):
            return doubts
        prose = collapse_whitespace(self._existing_output.parsed_file.prose)
        return [
            doubt
            for doubt in doubts
            if doubt.check == CheckName.FIELDS or collapse_whitespace(doubt.text) in prose
        ]

    def _find_cached_locale(self, source: TextSource, entry: Entry) -> dict[Entry, str]:
        """Return the recorded text for the `@@locale` `entry`, if unequal to the source text.

        Only a job can derive the locale from a free-text step, and this run may send no job.
        """
        recorded_file = source.parse_text(self._record.output)
        recorded_entry = recorded_file.locale_entry if isinstance(recorded_file, JsonFile) else None
        if recorded_entry and recorded_entry.text != entry.text:
            return {entry: recorded_entry.text}
        return {}

    def _find_leaked_entries(
        self, cached_texts: Mapping[Entry, str], generated_text: str
    ) -> set[Entry]:
        """Return the entries whose placeholder a merge of `generated_text` would add."""
        source, existing_output = self._source, self._existing_output
        placeholder_entries = [entry for entry, text in cached_texts.items() if text == entry.text]
        if not (
            placeholder_entries
            and isinstance(source, TextSource)
            and isinstance(existing_output, TextSource)
        ):
            return set()
        base_file, generated_file = (
            source.parse_text(self._record.output),
            source.parse_text(generated_text),
        )
        added_texts = find_added_texts(base_file, existing_output.parsed_file, generated_file)
        return {entry for entry in placeholder_entries if entry.text in added_texts}

    def _find_expired_texts(self) -> set[str]:
        """Return the recorded JSON strings that must be generated again. Empty for other formats.

        These are the strings that were deleted or emptied in the output file and, if the record has
        no `written` digest, the output's strings that equal a source string.
        """
        source, existing_output, record = self._source, self._existing_output, self._record
        if not (source.format_spec.merges_by_key and isinstance(existing_output, TextSource)):
            return set()
        texts = find_removed_texts(
            existing_output.parse_text(record.output), existing_output.parsed_file
        )
        if not record.written:  # Runs that stored no `written` could leak placeholders.
            source_texts = {entry.text for entry in source.entries}
            texts |= source_texts.intersection(entry.text for entry in existing_output.entries)
        return texts


def build_record(
    source: Source, output: Output, previous_record: OutputRecord | None, *, is_translation: bool
) -> OutputRecord:
    """Return the record of `output` before corrections are merged.

    `previous_record` is the last run's record, if any. It is copied if its output was reused
    without a job. The record is a translation if `is_translation` is set, if `previous_record` is a
    translation for the same request, or if the output is detected to be in another language.
    """
    if output.is_precomputed and previous_record and previous_record.output == output.content:
        return previous_record.model_copy()
    result, content, request_digest = output.result, output.content, compute_request_digest(source)
    entries, entry_texts = source.entries, output.entry_texts
    generated_texts = list(entry_texts.values())
    if isinstance(source, TextSource):
        entries = source.parsed_file.entries
        generated_texts = [entry.text for entry in source.parse_text(result.text or "").entries]
        if len(generated_texts) == len(entries):
            entry_texts = dict(zip(entries, generated_texts, strict=True))
    if previous_record and previous_record.request == request_digest:
        is_translation |= previous_record.is_translation
    record = OutputRecord(
        request=request_digest,
        source="" if result.unedited else compute_digest(source.file.raw_bytes),
        output=content if isinstance(content, str) else compute_digest(content),
        is_translation=is_translation or is_translation_of(source, generated_texts),
    )
    # A doubt can quote text that a redaction removed, and a short text's digest can be reversed.
    if find_redacting_steps(source.request):
        return record
    # An entry with unedited parts is not stored, so that the next run edits it again.
    unedited_locations = {notice.place for notice in result.unedited}
    unedited_texts = [notice.text for notice in result.unedited if not notice.place]
    record.translations = [
        (compute_entry_digest(entry), text)
        for entry in entries
        if (text := entry_texts.get(entry)) is not None
        and entry.location not in unedited_locations
        and not any(
            unedited_text in text or text in unedited_text for unedited_text in unedited_texts
        )
    ]
    if record.is_translation:
        record.doubts = _index_doubts(result.doubts, entry_texts)
    return record


def compute_request_digest(source: Source) -> str:
    """Return a digest of the options that affect the output. Records store this digest."""
    options = source.options
    digest_inputs = [*map(options.get_field, _DIGEST_FIELDS), options.omits_tracked_changes]
    # These are appended only if present, so that the digests in older records still match.
    if criteria := options.get_field("criteria"):
        digest_inputs.append(criteria)
    if options.request.get("rules") and (pipeline_rules := options.pipeline.get("rules")):
        digest_inputs.append(pipeline_rules)
    return compute_digest(json.dumps(digest_inputs + source.request.get_output_key_parts()))


def compute_entry_digest(entry: Entry) -> str:
    """Return the key of `entry` in a record: a digest of its unwrapped text and its context."""
    return compute_digest(f"{collapse_whitespace(entry.text)}\0{entry.serialized_context}")


def _index_doubts(
    doubts: Sequence[Notice], entry_texts: Mapping[Entry, str]
) -> list[tuple[str, Notice]]:
    """Pair each doubt with the digest of its entry, or with "" if no entry matches."""
    entries_by_location = {entry.location: entry for entry in entry_texts}
    unique_doubts: dict[tuple[str, str], Notice] = {}
    for doubt in doubts:
        entry = entries_by_location.get(doubt.place or "")
        if entry is None and doubt.text and doubt.check != CheckName.FIELDS:
            entry = next((entry for entry, text in entry_texts.items() if doubt.text in text), None)
        stored_doubt = doubt.model_copy(update={"place": None}) if entry else doubt
        digest = compute_entry_digest(entry) if entry else ""
        unique_doubts[digest, stored_doubt.model_dump_json()] = stored_doubt
    return [(digest, doubt) for (digest, _), doubt in unique_doubts.items()]


def _requires_whole_text(source: Source) -> bool:
    """Return whether editing only the changed entries could produce a different output."""
    request = source.request
    # A redaction also removes each name from the entries in which the model missed the name.
    if source.format_spec.is_catalog or find_redacting_steps(request):
        return True
    if not is_document_format(source.job_format):
        return False
    if any(rules.max_chars or rules.max_words or rules.checks for rules in request.list_rules()):
        return True
    return any(
        step.use or step.scope == "document" or get_step_spec(step).output_format
        for step in request.get_stages()[0]
    )
