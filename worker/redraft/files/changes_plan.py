"""Plans the jobs for the entries that have changed since an earlier version of a file.

An entry is a separately editable text, such as a paragraph, a JSON string or a CSV cell. A plan is
a list of job requests with a function that builds the edited file from their results.
"""

from collections.abc import Sequence
from dataclasses import replace

from redraft.editing.rules.limits import get_length_limits
from redraft.files.plan import JobOutput, Output, Plan, finalize_output, plan_entries, plan_file
from redraft.files.sources.document_assembly import assemble_document
from redraft.files.sources.source import File, Source
from redraft.files.sources.text import TextSource
from redraft.formats.markup.links import update_heading_links
from redraft.formats.markup.segment_file import SegmentFile
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import is_document_format
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Notice
from redraft.text.diffs import diff_sequences
from redraft.text.item_matching import MatchItem, match_items
from redraft.text.words import collapse_whitespace


def plan_changes(source: Source, previous_content: bytes | None) -> Plan:
    """Plan jobs for the entries of `source` that were added or modified since `previous_content`.

    The whole file is edited if every entry differs, or if `previous_content` is None, empty or
    malformed. If the request needs a document's full text, one job gets the full text, and only its
    edits of the changed entries are kept.
    """
    previous_entries = _parse_previous_entries(source, previous_content)
    entries = source.entries if previous_entries else []
    # Line wrapping is ignored, so a paragraph that was only rewrapped is unchanged.
    differences = diff_sequences(
        [collapse_whitespace(entry.text) for entry in previous_entries],
        [collapse_whitespace(entry.text) for entry in entries],
    )
    changed_entries = [
        entry
        for _, _, start_index, end_index in differences
        for entry in entries[start_index:end_index]
    ]
    if len(changed_entries) == len(entries):
        return plan_file(source)
    if (
        changed_entries
        and is_document_format(source.job_format)
        and _requires_whole_file_job(source.request)
    ):
        assert isinstance(source, TextSource)
        return _plan_whole_file_job(source, changed_entries)
    return plan_entries(source, changed_entries)


def _parse_previous_entries(source: Source, previous_content: bytes | None) -> Sequence[Entry]:
    """Return the entries of `previous_content`, or [] if that is None, empty or malformed."""
    if not previous_content:
        return []
    try:
        return source.with_file(File(source.file.path, previous_content)).entries
    except InvalidRequest:
        return []


def _requires_whole_file_job(request: EditRequest) -> bool:
    """Return whether `request` needs the full text after a step, which only the worker has.

    This is the case for a plugin's check, a plugin's step (`use`), and a length limit on a step
    whose output is not the final text.
    """
    steps, refine_stage = request.get_stages()
    intermediate_steps = steps if refine_stage else steps[:-1]
    return (
        any(rules.checks for rules in request.list_rules())
        or any(step.use for step in steps)
        or any(get_length_limits(step.rules) for step in intermediate_steps if step.rules)
    )


def _plan_whole_file_job(source: TextSource, changed_entries: Sequence[Entry]) -> Plan:
    """Plan one job for the whole text, and discard its edits of the unchanged paragraphs.

    The notices that quote only discarded paragraphs are removed from the result.
    """
    plan, source_file = plan_file(source), source.parsed_file
    changed_entry_set = set(changed_entries)
    assert isinstance(source_file, SegmentFile)

    def build_output(job_outputs: Sequence[JobOutput]) -> Output:
        output = plan.build_output(job_outputs)
        edited_file = SegmentFile(output.result.text or "", source_file.document.format)
        edited_indexes = match_items(
            [MatchItem(entry.text) for entry in source_file.entries],
            [MatchItem(entry.text) for entry in edited_file.entries],
        )
        # The source text of each edited paragraph that has not changed since the earlier version.
        restored_texts = {
            edited_file.entries[edited_index]: source_file.entries[source_index].text
            for source_index, edited_index in edited_indexes.items()
            if source_file.entries[source_index] not in changed_entry_set
        }
        kept_prose = "\n".join(
            entry.text for entry in edited_file.entries if entry not in restored_texts
        )
        discarded_prose = "\n".join(entry.text for entry in restored_texts)

        def is_relevant(notice: Notice) -> bool:
            return notice.text in kept_prose or notice.text not in discarded_prose

        result = output.result
        result.unedited = list(filter(is_relevant, result.unedited))
        result.doubts = list(filter(is_relevant, result.doubts))
        if all(entry.text == text for entry, text in restored_texts.items()):
            return output
        text = assemble_document(edited_file, source.request, restored_texts, result)
        text = update_heading_links(source_file.document, text)
        return finalize_output(source, replace(output, content=text))

    return replace(plan, build_output=build_output, is_whole_file_job=False)
