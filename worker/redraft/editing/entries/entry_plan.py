"""The unique entries of a file with their rules, and the reassembly of their edits into a file.

An entry is one editable string of a structured file, such as a JSON value. A `UniqueEntry` stands
for all its duplicates. A field is a name in `rules.fields`, which gives the entries that it matches
rules of their own.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from redraft.editing.editor import ReviewPassage
from redraft.editing.entries.unique_entries import UniqueEntry, group_entries
from redraft.editing.output.notices import get_excerpt
from redraft.editing.output.step_output import StepOutput
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.violations import RuleViolation
from redraft.formats.entry_file import EntryFile
from redraft.protocol.entries import Entry
from redraft.protocol.results import Notice
from redraft.text.words import LETTER


class EntryPlan(NamedTuple):
    """The unique `entries` of `entry_file`, and the rules that apply to each."""

    entry_file: EntryFile
    entries: list[UniqueEntry]
    rule_sets_by_fields: Mapping[tuple[str, ...], list[RuleSet]]
    """Keyed by `UniqueEntry.rule_fields`."""

    def get_rule_sets(self, entry: UniqueEntry) -> list[RuleSet]:
        """Return the rules of the fields of `entry`, bound to that entry's source text."""
        rule_sets = self.rule_sets_by_fields[entry.rule_fields]
        return [
            rule_set.with_source(source)
            for rule_set, source in zip(rule_sets, entry.rule_sources, strict=True)
        ]

    def has_plugin_checks(self, entry: UniqueEntry) -> bool:
        return any(
            rule_set.rules.checks for rule_set in self.rule_sets_by_fields[entry.rule_fields]
        )

    def group_for_edit(self) -> list[list[UniqueEntry]]:
        """Return the groups of entries that each fit one call."""
        return group_entries(self.entries, is_sequence=self.entry_file.is_sequence)

    def group_for_review(self) -> list[list[UniqueEntry]]:
        """Return the groups of `group_for_edit` that contain any words."""
        return [
            group
            for group in self.group_for_edit()
            if any(LETTER.search(entry.text) for entry in group)
        ]

    def build_review_passages(self, baseline_file: EntryFile) -> list[ReviewPassage]:
        """Return each group of `group_for_review` as one text, with its text in `baseline_file`."""
        baseline_texts = {entry.location: entry.text for entry in baseline_file.entries}

        def get_original_text(unique_entry: UniqueEntry) -> str:
            entry = unique_entry.entries[0]
            return (baseline_texts.get(entry.location) or entry.source_text or entry.text).strip()

        return [
            ReviewPassage(
                "\n\n".join(entry.text for entry in group),
                "\n\n".join(map(get_original_text, group)),
            )
            for group in self.group_for_review()
        ]

    def merge_outputs(self, outputs: Mapping[UniqueEntry, StepOutput]) -> StepOutput:
        """Return the output for the whole file. Notices are repeated for each duplicate entry.

        An entry without an item in `outputs` is unchanged.
        """
        file_output = StepOutput("")
        edited_texts: dict[Entry, str] = {}
        model_names: dict[str, None] = {}
        for unique_entry in self.entries:
            if (output := outputs.get(unique_entry)) is None:
                continue
            model_names |= dict.fromkeys(output.models)
            file_output.error_codes += output.error_codes
            file_output.violations += locate_violations(
                output.violations, unique_entry, output.text
            )
            for entry in unique_entry.entries:
                file_output.unedited += _locate_notices(output.unedited, entry)
                file_output.doubts += _locate_notices(output.doubts, entry)
                # If the entry has unedited parts, leave `msgstr` empty, so that `msgid` is not
                # stored as its translation.
                if not (output.unedited and self.entry_file.has_source_entries):
                    edited_texts[entry] = unique_entry.restore_padding(entry, output.text)
        file_output.text = self.entry_file.serialize(edited_texts)
        file_output.models = tuple(model_names)
        return file_output


def locate_violations(
    violations: Sequence[RuleViolation], unique_entry: UniqueEntry, text: str
) -> list[RuleViolation]:
    """Return a copy of `violations`, which were found in `text`, for each duplicate's location.

    A violation that quotes no substring gets the start of `text` as its quotation.
    """
    return [
        replace(violation, location=entry.location, text=violation.text or get_excerpt(text))
        for entry in unique_entry.entries
        for violation in violations
    ]


def _locate_notices(notices: Iterable[Notice], entry: Entry) -> list[Notice]:
    return [notice.model_copy(update={"place": entry.location}) for notice in notices]
