"""Merges manual corrections into a new output, and reports the unresolved conflicts.

A correction is a change that a person has made to the output file. A record stores the text that
one run generated (`output`), without corrections. A conflict is a correction whose source text has
since changed (the correction is kept) or was deleted (the correction is removed).
"""

from redraft.files.incremental.record import OutputRecord
from redraft.files.incremental.translation_memory import compute_entry_digest
from redraft.files.redaction import find_redacting_steps
from redraft.files.sources.text import TextSource
from redraft.formats.merging.three_way import MergeConflict, ThreeWayMerge
from redraft.formats.registry import merge_files
from redraft.protocol.checks import CheckName
from redraft.protocol.results import Notice, Result
from redraft.text.words import collapse_whitespace

_CORRECTION_PRESERVED_REASON = (
    "the source has changed, but a correction in the output was kept instead of this text; "
    "update the correction, or pass --resolved"
)
_REMOVED_REASON = (
    "this correction was removed from the output, because its source text was deleted; restore the "
    "correction, or pass --resolved"
)


def merge_corrections(
    source: TextSource,
    existing_output: TextSource,
    previous_record: OutputRecord,
    record: OutputRecord,
    result: Result,
    *,
    is_record_synthesized: bool,
) -> str:
    """Return `record.output` with the corrections in `existing_output`.

    The base of the three-way merge is `previous_record.output`. `is_record_synthesized` is True
    if the output had no record file. The unresolved conflicts are stored in `record`, and added
    to `result.unedited`.
    """
    text, conflicts = record.output, list[MergeConflict]()
    if existing_output.text_file.text != previous_record.output:
        merge = _create_merge(
            source, previous_record, record, is_record_synthesized=is_record_synthesized
        )
        base_file = source.parse_text(previous_record.output)
        generated_file = source.parse_text(record.output)
        text = merge_files(
            merge, source.job_format, base_file, existing_output.parsed_file, generated_file
        )
        conflicts = merge.conflicts
    kept_conflicts = [conflict for conflict in conflicts if not conflict.is_removed]
    removal_notices = [_build_notice(conflict) for conflict in conflicts if conflict.is_removed]
    if conflicts or previous_record.removed_corrections or text != record.output:
        merged_file = source.parse_text(text)  # This also verifies that `text` is well-formed.
        existing_prose = existing_output.parsed_file.prose
        removal_notices += _find_unrestored_corrections(
            previous_record.removed_corrections,
            existing_content=f"{existing_output.text_file.text} {existing_prose}",
            merged_content=f"{text} {merged_file.prose}",
        )
    record.conflicts = {conflict.key: conflict.base_digest for conflict in kept_conflicts}
    # Corrections of an output from before the redaction can contain the redacted text.
    is_new_request = previous_record.request != record.request
    is_new_redaction = is_new_request and find_redacting_steps(source.request)
    record.removed_corrections = [] if is_new_redaction else removal_notices
    result.unedited += [*map(_build_notice, kept_conflicts), *removal_notices]
    return text


def _find_unrestored_corrections(
    removal_notices: list[Notice], *, existing_content: str, merged_content: str
) -> list[Notice]:
    """Return the `removal_notices` whose correction has not been restored.

    A correction is restored if its text is in both `existing_content` and `merged_content`,
    ignoring whitespace.
    """
    contents = [collapse_whitespace(existing_content), collapse_whitespace(merged_content)]
    return [
        notice
        for notice in removal_notices
        if not all(collapse_whitespace(notice.text) in content for content in contents)
    ]


def _create_merge(
    source: TextSource,
    previous_record: OutputRecord,
    record: OutputRecord,
    *,
    is_record_synthesized: bool,
) -> ThreeWayMerge:
    """Return a merge that pairs each new text with the earlier texts of the same source entry.

    If `is_record_synthesized`, the output's indentation and key order are not corrections.
    """
    # The inner dicts are ordered sets.
    previous_texts_by_digest: dict[str, dict[str, None]] = {}
    for digest, text in previous_record.translations:
        previous_texts_by_digest.setdefault(digest, {})[text] = None
    base_texts: dict[str, dict[str, None]] = {}
    for digest, text in record.translations:
        if digest in previous_texts_by_digest:
            base_texts.setdefault(text, {}).update(previous_texts_by_digest[digest])
    entries = source.parsed_file.entries if record.is_translation else ()
    source_texts = {compute_entry_digest(entry): entry.text for entry in entries}
    return ThreeWayMerge(
        base_texts={text: list(texts) for text, texts in base_texts.items()},
        source_texts={text: source_texts.get(digest, "") for digest, text in record.translations},
        open_conflicts=previous_record.conflicts,
        is_source_unchanged=bool(record.source) and record.source == previous_record.source,
        preserves_layout=not is_record_synthesized,
    )


def _build_notice(conflict: MergeConflict) -> Notice:
    """Return the notice that quotes the text which `conflict` omitted from the merged file."""
    reason = _REMOVED_REASON if conflict.is_removed else _CORRECTION_PRESERVED_REASON
    return Notice(
        step=0,
        text=conflict.text,
        check=CheckName.CORRECTED,
        reason=reason,
        place=conflict.location,
    )
