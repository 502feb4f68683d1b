"""Plans a file with a separate output path, where an earlier output may have corrections.

A correction is a change that a person has made to the output file. The record is a hidden file
beside the output that stores the last generated text, so a difference from the record is a
correction. A conflict is a correction whose source text has changed or was deleted.

An entry is a separately editable text, such as a paragraph or a JSON string. Its cached text is its
translation from the record. A placeholder is an untranslated source text that a synthetic record
stores as a cached text. A doubt is a notice that an edit could not be verified.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from redraft.files.incremental.corrections import merge_corrections
from redraft.files.incremental.output_file import OutputFile
from redraft.files.incremental.record import CorruptRecordError, OutputRecord
from redraft.files.incremental.translation_detection import (
    is_translation_of,
    is_translation_requested,
)
from redraft.files.incremental.translation_memory import TranslationMemory, build_record
from redraft.files.plan import (
    JobOutput,
    Output,
    Plan,
    finalize_output,
    plan_constant,
    plan_entries,
    plan_file,
)
from redraft.files.sources.source import File, Source, format_path
from redraft.files.sources.text import TextSource
from redraft.formats.digest import compute_digest
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
lazy from redraft.files.sources.catalog import CatalogSource
lazy from redraft.files.sources.word import has_same_content
lazy from redraft.formats.merging.po_merge import merge_translations
lazy from redraft.formats.po.catalog import Catalog


def plan_output(source: Source, path: Path, *, dismisses_conflicts: bool = False) -> Plan:
    """Plan the jobs for writing `source` to `path`. `Output.write_file` performs the write.

    With `dismisses_conflicts`, the conflicts that earlier runs reported are not reported again.

    Raises InvalidRequest if an existing file at `path` cannot be safely overwritten.
    """
    with _wrap_overwrite_error(path, CorruptRecordError):
        output_file = OutputFile(path)
    if (
        isinstance(source, TextSource)
        and _is_blank(source)
        and _is_replaceable(output_file, source)
    ):
        write_file = partial(output_file.write, source.file.raw_bytes, None, source.file.path)
        return _extend_plan(
            plan_file(source), lambda output: replace(output, write_file=write_file)
        )
    is_translation = is_translation_requested(source)
    if source.format_spec.is_catalog:
        assert isinstance(source, CatalogSource)
        if is_translation or not source.catalog.entries:
            return _plan_catalog(source, output_file)
    planner = _IncrementalPlanner(
        source, output_file, is_translation=is_translation, dismisses_conflicts=dismisses_conflicts
    )
    return planner.create_plan()


def _is_blank(source: TextSource) -> bool:
    return not source.text_file.text.strip()


def _is_replaceable(output_file: OutputFile, source: Source) -> bool:
    """Return whether `output_file` is missing, blank or a copy of `source`."""
    return not output_file.content.strip() or output_file.content == source.file.raw_bytes


def _plan_catalog(source: CatalogSource, output_file: OutputFile) -> Plan:
    """Plan jobs for the messages that `output_file` does not translate yet.

    A translated catalog needs no record, because each translation is stored with its source.

    `source` is a PO catalog. The translations in `output_file` are merged into it first.
    """
    text_file = source.text_file
    text = source.remove_copied_translations() if source.parsed_file.warnings else text_file.text
    is_replaceable = _is_replaceable(output_file, source)
    if not is_replaceable:
        with _wrap_overwrite_error(output_file.path):
            existing_output = _parse_existing_output(source, output_file)
            text = merge_translations(Catalog(text), existing_output.parsed_file)
            text_file = existing_output.text_file
    merged_source = source.with_file(File(source.file.path, text_file.encode(text)))
    if is_replaceable:
        plan = plan_file(merged_source)
    else:  # The jobs get only untranslated messages, so that no step can change a correction.
        messages = merged_source.messages.items()
        untranslated_entries = [entry for entry, message in messages if not message.is_translated]
        plan = plan_entries(merged_source, untranslated_entries)

    def add_writer(output: Output) -> Output:
        content = text_file.encode(output.result.text or "")
        return replace(
            output, write_file=partial(output_file.write, content, None, source.file.path)
        )

    return _extend_plan(plan, add_writer, is_whole_file_job=is_replaceable)


class _IncrementalPlanner:
    """Plans an output that is written with a record, which identifies manual corrections.

    The constructor raises InvalidRequest if the existing output cannot be parsed or merged.

    `is_translation` is whether the request is known to translate. With `dismisses_conflicts`, the
    conflicts in the previous record are discarded.
    """

    def __init__(
        self,
        source: Source,
        output_file: OutputFile,
        *,
        is_translation: bool,
        dismisses_conflicts: bool,
    ) -> None:
        self._source = source
        self._output_file = output_file
        self._is_translation = is_translation
        self._existing_output: Source | None = None
        """The output on disk, with any corrections. None if the file can be overwritten."""
        self._previous_record: OutputRecord | None = None
        self._is_record_synthesized = False
        """Whether `_previous_record` was synthesized for an output that has no record file."""
        # With a record, a copy of the source can mean that a user reverted every edit.
        is_source_copy = output_file.content == source.file.raw_bytes and (
            is_translation or not output_file.record
        )
        has_content = output_file.content.strip()
        if has_content and not (is_source_copy or _is_obsolete(source, output_file)):
            _ = source.entries  # A malformed source must not be reported as a malformed output.
            with _wrap_overwrite_error(output_file.path):
                existing_output = _parse_existing_output(source, output_file)
                self._previous_record = output_file.record or self._synthesize_record(
                    existing_output
                )
            self._existing_output = existing_output
        if self._previous_record and dismisses_conflicts:
            self._previous_record = self._previous_record.model_copy(
                update={"conflicts": {}, "removed_corrections": []}
            )
        self._memory = TranslationMemory(source, self._previous_record, self._existing_output)

    def create_plan(self) -> Plan:
        """Plan no job if the whole output can be reused, and otherwise the uncached entries.

        Raises InvalidRequest if a Word output was manually modified and must be generated again.
        """
        record, output_file = self._previous_record, self._output_file
        if self._source.format_spec.is_binary and record:
            is_modified = record.output != compute_digest(output_file.content)
            if self._memory.is_current and (is_modified or record.is_translation):
                return _extend_plan(plan_constant(output_file.content), self._reuse_word_output)
            if is_modified:
                with _wrap_overwrite_error(output_file.path):
                    raise InvalidRequest("the file was modified, and Word files cannot be merged")
        if record and self._memory.can_reuse_output:
            return _extend_plan(plan_constant(record.output), partial(self._complete_output, {}))
        return self._plan_uncached_entries(self._memory.find_cached_texts())

    def _plan_uncached_entries(self, cached_texts: dict[Entry, str]) -> Plan:
        """Plan jobs for the entries not in `cached_texts` (the whole file if that is empty)."""
        source = self._source
        if cached_texts:
            entries = [entry for entry in source.entries if entry not in cached_texts]
            plan = plan_entries(source, entries, cached_texts)
        else:
            plan = plan_file(source)
        complete_output = partial(self._complete_output, cached_texts)
        return _extend_plan(plan, complete_output, is_whole_file_job=not self._existing_output)

    def _synthesize_record(self, existing_output: Source) -> OutputRecord | None:
        """Return a synthetic record if `existing_output` is a JSON translation, otherwise None.

        Without a record, the file is overwritten only if it equals the newly generated output. A
        translation in another format raises InvalidRequest.

        Sets `_is_translation` and `_is_record_synthesized` when a record is returned.
        """
        source = self._source
        if not source.format_spec.merges_by_key:
            if self._is_translation:
                raise self._build_missing_record_error()
            return None
        assert isinstance(source, TextSource)
        existing_texts = {entry.path: entry.text for entry in existing_output.entries}
        changed_entries = [
            entry
            for entry in source.entries
            if existing_texts.get(entry.path, entry.text) != entry.text
        ]
        changed_texts = [existing_texts[entry.path] for entry in changed_entries]
        self._is_translation |= is_translation_of(source, changed_texts)
        if not self._is_translation:
            return None
        self._is_record_synthesized = True
        return TranslationMemory.build_synthetic_record(source, changed_entries)

    def _complete_output(self, cached_texts: dict[Entry, str], output: Output) -> Output:
        """Return the generated `output` with the corrections merged in, and `write_file` set.

        If the merge would write placeholders, set `next_plan` for the affected entries instead.
        """
        source = self._source
        if cached_texts:
            output = self._memory.update_cached_links(output)
        if leaked_entries := self._memory.find_leaked_placeholders(cached_texts, output):
            valid_texts = {
                entry: text
                for entry, text in output.entry_texts.items()
                if entry not in leaked_entries
            }
            return replace(output, next_plan=self._plan_uncached_entries(valid_texts))
        output.result.doubts += self._memory.find_cached_doubts(cached_texts, output)
        record = build_record(
            source, output, self._previous_record, is_translation=self._is_translation
        )
        if isinstance(source, TextSource):
            return self._complete_text_output(source, output, record)
        return self._complete_word_output(output, record)

    def _complete_text_output(
        self, source: TextSource, output: Output, record: OutputRecord
    ) -> Output:
        """Return `output` with the corrections merged in, and with its `write_file`.

        An existing output's encoding is kept, and the conflicts are stored in `record`. Raises
        InvalidRequest if an existing output has no record and differs from the generated text.
        """
        existing_output, text_file = self._existing_output, source.text_file
        if isinstance(existing_output, TextSource):
            text, text_file = record.output, existing_output.text_file
            with _wrap_overwrite_error(self._output_file.path):
                if self._previous_record:
                    text = merge_corrections(
                        source,
                        existing_output,
                        self._previous_record,
                        record,
                        output.result,
                        is_record_synthesized=self._is_record_synthesized,
                    )
                elif text != text_file.text:
                    raise self._build_missing_record_error()
            if text != output.content:
                output = finalize_output(source, replace(output, content=text))
        return self._add_writer(output, text_file.encode(output.result.text or ""), record)

    def _complete_word_output(self, output: Output, record: OutputRecord) -> Output:
        """Return `output` with its `write_file`.

        Raises InvalidRequest if an existing output has no record and differs from `output`.
        """
        assert isinstance(output.content, bytes)
        is_unrecorded = self._existing_output and not self._previous_record
        if is_unrecorded and not has_same_content(output.content, self._output_file.content):
            with _wrap_overwrite_error(self._output_file.path):
                raise self._build_missing_record_error()
        return self._add_writer(output, output.content, record)

    def _reuse_word_output(self, output: Output) -> Output:
        """Return `output` with the recorded doubts. The file and its record stay unchanged."""
        output.result.doubts += self._memory.find_cached_doubts({}, output)
        return self._add_writer(output, self._output_file.content, None)

    def _add_writer(self, output: Output, content: bytes, record: OutputRecord | None) -> Output:
        """Return `output` with a `write_file` that writes `content` and, unless None, `record`."""
        write_file = partial(self._output_file.write, content, record, self._source.file.path)
        return replace(output, write_file=write_file)

    def _build_missing_record_error(self) -> InvalidRequest:
        record_name = self._output_file.record_path.name
        return InvalidRequest(f"the file may contain corrections, and {record_name} is missing")


def _is_obsolete(source: Source, output_file: OutputFile) -> bool:
    """Return whether the output has no corrections, and fails to parse with the current `fields`.

    Such an output was generated for other `fields`, and can be overwritten. Returns False without a
    record, without `fields`, and for a Word file.
    """
    record = output_file.record
    existing_output = source.with_file(File(output_file.path, output_file.content))
    if not (record and source.request.fields and isinstance(existing_output, TextSource)):
        return False
    if record.removed_corrections or existing_output.text_file.text != record.output:
        return False
    try:
        _ = existing_output.parsed_file
    except InvalidRequest:
        return True
    return False


def _parse_existing_output[S: Source](source: S, output_file: OutputFile) -> S:
    """Return `output_file` as a source in the format of `source`. Raises InvalidRequest.

    A text file is parsed here, before job submission, so that a malformed output causes no model
    call. A Word file is not parsed.
    """
    raw_bytes = output_file.content
    existing_output = source.with_file(File(output_file.path, raw_bytes))
    if isinstance(existing_output, TextSource):
        encoding_name = existing_output.text_file.encoding.name
        is_utf8 = (
            not raw_bytes.isascii() and raw_bytes.decode(errors="ignore").encode() == raw_bytes
        )
        if is_utf8 and not encoding_name.startswith("utf"):
            raise InvalidRequest(f"the output file is UTF-8, but --encoding is {encoding_name}")
        _ = existing_output.parsed_file
    return existing_output


def _extend_plan(
    plan: Plan, transform: Callable[[Output], Output], *, is_whole_file_job: bool = False
) -> Plan:
    """Return `plan` with `transform` applied to its output.

    `is_whole_file_job` must be False unless `transform` preserves the job's result.
    """

    def build_output(job_outputs: Sequence[JobOutput]) -> Output:
        return transform(plan.build_output(job_outputs))

    return replace(
        plan,
        build_output=build_output,
        is_whole_file_job=plan.is_whole_file_job and is_whole_file_job,
    )


@contextmanager
def _wrap_overwrite_error(
    path: Path, error_type: type[InvalidRequest] = InvalidRequest
) -> Iterator[None]:
    """Reraise an `error_type` from the block as the reason why `path` is not overwritten."""
    try:
        yield
    except error_type as error:
        raise InvalidRequest(
            f"{format_path(path)} was not overwritten: {error}. To regenerate the output, move or "
            "delete the file"
        ) from None
