"""Edits a file of entries: deduplicate, send in batches, check each entry alone, reassemble.

An entry is one editable string of a structured file: a JSON value, a CSV cell, a PO message or a
subtitle cue. Entries with the same text, context and rules are one `UniqueEntry`, edited once.

A group is the entries that fit one model call, and a batch is those of a group that are sent
together. A rule set holds the user's rules, such as length limits. A round is one pass of the model
over an entry, and a violated rule causes another. A doubt is a warning in the result.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound, wait_for_time_slice
from redraft.editing.document_editor import DocumentEditor
from redraft.editing.editor import ReviewCriteria, ReviewPassage, RevisionRequest
from redraft.editing.entries.batches import PlannedEntry, create_batches
from redraft.editing.entries.entry_plan import EntryPlan, locate_violations
from redraft.editing.entries.unique_entries import (
    UniqueEntry,
    deduplicate_entries,
    detect_entry_format,
)
from redraft.editing.output.failures import (
    defer_empty_edit,
    raise_for_violations,
    report_violations,
    select_failing_rule_sets,
    verify_step_output,
)
from redraft.editing.output.notices import create_notice
from redraft.editing.output.step_output import StepOutput
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.violations import RuleViolation, select_certain_violations
from redraft.editing.sections.concurrency import (
    ProgressCallback,
    gather_or_cancel,
    ignore_progress,
    map_sections,
)
from redraft.editing.sections.prompt_builder import SectionRequest
from redraft.editing.sections.section_editor import BatchItemResult, request_batch
from redraft.editing.steps.messages import format_context_line, format_entry_preface
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.editing.steps.presets import get_step_spec
from redraft.editing.steps.step_policy import StepPolicy
from redraft.editing.steps.step_spec import StepSpec
from redraft.formats.entry_changes import diff_entry_files
from redraft.formats.entry_file import UNMATCHED_FIELD_REASON, EntryFile
from redraft.formats.markup.document import Document
from redraft.formats.registry import MARKDOWN, PLAIN, parse_entries
from redraft.model import Model
from redraft.protocol.checks import CheckName
from redraft.protocol.errors import InvalidRequest, JobError
from redraft.protocol.formats import Format
from redraft.protocol.requests import EditRequest, Step
from redraft.protocol.results import Change, Notice
from redraft.text.language import resolve_locale_code
lazy from redraft.editing.output.redaction import complete_redaction

_LANGUAGE_SAMPLE_CHARS = 2000
_LANGUAGE_SAMPLE_ENTRIES = 200
# A file may have the larger of `_BASE_ENTRY_LIMIT` entries and one per `_MIN_CHARS_PER_ENTRY`.
_BASE_ENTRY_LIMIT = 200_000
_MIN_CHARS_PER_ENTRY = 10

type _OutputAssembler = Callable[[PlannedEntry, list[RuleSet]], Awaitable[StepOutput]]
"""Builds the output of an entry whose first round is complete, given the entry's rule sets."""


class EntryEditor:
    """The `Editor` for a file of entries. It delegates each entry to a `DocumentEditor`."""

    def __init__(
        self, model: Model, on_progress: ProgressCallback, request: EditRequest, *, partial: bool
    ) -> None:
        """With `partial`, unedited entries and rule violations become notices and not errors."""
        self.model = model
        self.on_progress = on_progress
        self.guide = request.guide
        self.partial = partial
        self.format: Format = MARKDOWN.name
        self._request = request
        # Progress is counted in groups of entries, and not in the sections of one entry.
        self._document_editor = DocumentEditor(
            model,
            ignore_progress,
            guide=request.guide,
            keep=request.keep,
            partial=partial,
            detect_format=self._detect_format,
        )
        self._skipped_locations: frozenset[str] = frozenset()
        self._last_parsed_file: EntryFile | None = None

    def create_policy(self, spec: StepSpec) -> StepPolicy:
        return self._document_editor.create_policy(spec)

    async def validate_input(self, text: str) -> list[Notice]:
        """Raise `JobError` if `text` is malformed or has too many entries.

        Return a doubt for each name in the request's `rules.fields` that matches no entry.
        """
        entry_file = await self._parse_file(text)
        max_entries = max(_BASE_ENTRY_LIMIT, len(text) // _MIN_CHARS_PER_ENTRY)
        if len(entry_file.entries) > max_entries:
            message = (
                f"the text has more than the limit of {max_entries:,} entries; "
                "split the file into smaller files"
            )
            raise JobError("invalid_request", message)
        rule_fields = {name: None for rules in self._request.list_rules() for name in rules.fields}
        unmatched_fields = await run_cpu_bound(
            len(text) if rule_fields else 0, partial(entry_file.find_unmatched_fields, rule_fields)
        )
        return [
            create_notice(name, CheckName.FIELDS, UNMATCHED_FIELD_REASON)
            for name in unmatched_fields
        ]

    async def parse_prose(self, text: str) -> Document:
        """Return the texts of all entries as one plain document."""
        entry_file = await self._parse_file(text)
        return await self._document_editor.parse_document(entry_file.prose, PLAIN.name)

    async def find_violations(self, rule_sets: Sequence[RuleSet], text: str) -> list[RuleViolation]:
        """Return the violations of `rule_sets` by each entry of `text`, with their locations."""
        if not rule_sets:
            return []
        plan = await self._build_plan(await self._parse_file(text), rule_sets)
        violations = []
        for entry in plan.entries:
            entry_violations = await self._find_entry_violations(plan, entry, entry.text)
            violations += locate_violations(entry_violations, entry, entry.text)
        return violations

    async def compute_changes(self, old_text: str, new_text: str) -> list[Change]:
        old_file, new_file = await self._parse_file(old_text), await self._parse_file(new_text)
        return await run_cpu_bound(len(old_text), partial(diff_entry_files, old_file, new_file))

    async def apply_step(
        self, step: Step, text: str, label: str, rule_sets: Sequence[RuleSet] = ()
    ) -> StepOutput:
        """Have the model apply `step` to each entry. Raises `JobError` if the step fails.

        After a redaction, other occurrences of the removed data are replaced too. If `text` is one
        part of a split file, having no edit is not an error, because the client decides from all
        parts.
        """
        spec, plan = await self._prepare_step(get_step_spec(step), text, rule_sets)
        groups = await run_cpu_bound(len(text), plan.group_for_edit)
        output = await self._edit_groups(
            plan, [(spec, group) for group in groups], label, self._assemble_step_output
        )
        policy = self.create_policy(spec)
        if policy.must_remove_personal_data:
            output = await complete_redaction(
                text,
                output,
                format=self._request.format,
                fields=self._request.fields,
                keep_terms=self._document_editor.keep_terms,
                find_violations=partial(self.find_violations, select_failing_rule_sets(rule_sets)),
            )
        output.doubts += (
            create_notice("", CheckName.LANGUAGE, warning) for warning in plan.entry_file.warnings
        )
        if plan.entry_file.is_partial_file:
            defer_empty_edit(output, rule_sets, partial=self.partial)
        await verify_step_output(output, policy, rule_sets, label, partial=self.partial)
        return output

    async def apply_plugin_step(
        self, plugins: PluginRunner, name: str, text: str, label: str, rule_sets: Sequence[RuleSet]
    ) -> StepOutput:
        """Run the plugin step `name` on each unique entry, and check `rule_sets` on its output."""
        plan = await self._build_plan(await self._parse_file(text), rule_sets)

        async def verify_output(entry: UniqueEntry, output_text: str) -> StepOutput:
            violations = await self._find_entry_violations(plan, entry, output_text)
            if not self.partial:  # Raise before the plugin runner stores this output.
                raise_for_violations(locate_violations(violations, entry, output_text), label)
            return StepOutput(output_text, violations=violations)

        entry_outputs = {
            entry: await plugins.run_step(
                name, entry.text, f"{label}, {entry.location}", partial(verify_output, entry)
            )
            for entry in plan.entries
        }
        output = await _merge_outputs(plan, entry_outputs)
        report_violations(output, label, partial=self.partial)
        return output

    def advance_format(self, step: Step) -> None:
        """Do nothing, because no step changes the format of a file of entries."""

    async def build_first_requests(
        self, spec: StepSpec, text: str, rule_sets: Sequence[RuleSet]
    ) -> list[SectionRequest]:
        """Return the request for each batch and unbatched entry, for a dry run. None is sent."""
        spec, plan = await self._prepare_step(spec, text, rule_sets)
        requests = []
        for group in await run_cpu_bound(len(text), plan.group_for_edit):
            items = [await self._plan_entry(spec, plan, entry, "") for entry in group]
            batches = create_batches(items, "")
            requests += [await batch.build_request() for batch in batches]
            batched_entries = {item.entry for batch in batches for item in batch.items}
            for item in items:
                if item.entry not in batched_entries:
                    requests += await item.execution.build_first_requests()
        return requests

    async def prepare_refinement(self, steps: Sequence[Step], text: str) -> None:
        """If `steps` translated the file, exclude the input's own translations from refining.

        `text` is the output of `steps`. Reviews and revisions then cover only the new translations.
        """
        input_locations = (await self._parse_file(self._request.text)).translated_locations
        has_new_translations = (
            await self._parse_file(text)
        ).translated_locations != input_locations
        if has_new_translations or any(get_step_spec(step).target_language for step in steps):
            self._skipped_locations = input_locations

    async def split_for_review(
        self, draft: str, baseline: ReviewBaseline, criteria: ReviewCriteria
    ) -> list[ReviewPassage]:
        """Return one passage for each group that contains words, with its text in `baseline`."""
        baseline_file = await self._parse_file(baseline.text)
        plan = await self._build_plan(await self._parse_file(draft), criteria.rule_sets)
        return await run_cpu_bound(len(draft), partial(plan.build_review_passages, baseline_file))

    async def revise_violations(
        self, request: RevisionRequest, spec: StepSpec
    ) -> StepOutput | None:
        """Apply `spec` to each entry that violates a rule. Return None if none does."""
        rule_sets = request.criteria.rule_sets
        if not rule_sets:
            return None
        plan = await self._build_plan(await self._parse_file(request.draft), rule_sets)
        violating_entries = []
        for entry in plan.entries:
            violations = await self._find_entry_violations(plan, entry, entry.text)
            if certain_violations := select_certain_violations(violations):
                violating_entries.append((entry, certain_violations))
        if not violating_entries:
            return None

        async def revise_entry(index: int, _label: str) -> tuple[UniqueEntry, StepOutput]:
            entry, violations = violating_entries[index]
            item = await self._plan_entry(spec, plan, entry, request.label)
            await item.execution.fix_violations(violations)
            return entry, await self._assemble_revision(request, item, plan.get_rule_sets(entry))

        entry_outputs = await map_sections(
            request.label, len(violating_entries), revise_entry, self.on_progress
        )
        return await _merge_outputs(plan, dict(entry_outputs))

    async def revise_passages(
        self, request: RevisionRequest, specs: Sequence[tuple[int, StepSpec]]
    ) -> StepOutput:
        """Apply each of `specs` to the group that has its index in `split_for_review`."""
        entry_file = await self._parse_file(request.draft)
        plan = await self._build_plan(entry_file, request.criteria.rule_sets)
        groups = await run_cpu_bound(len(request.draft), plan.group_for_review)
        return await self._edit_groups(
            plan,
            [(spec, groups[index]) for index, spec in specs],
            request.label,
            partial(self._assemble_revision, request),
        )

    async def _parse_file(self, text: str, target_locale: str | None = None) -> EntryFile:
        """Parse `text`, or reuse the last result. Raises `JobError` if `text` is malformed.

        `target_locale` is the locale that the step translates into, or None if there is none.
        """
        entry_file = self._last_parsed_file
        if entry_file and entry_file.source == text and entry_file.target_locale == target_locale:
            return entry_file
        request = self._request
        parse = partial(parse_entries, text, request.format, request.fields, target_locale)
        try:
            entry_file = self._last_parsed_file = await run_cpu_bound(len(text), parse)
        except InvalidRequest as error:
            raise JobError("invalid_request", str(error)) from None
        return entry_file

    def _detect_format(self, entry_text: str) -> Format:
        """Return the entry format that the last parsed file declares, or else detect it."""
        entry_file = self._last_parsed_file
        return (entry_file and entry_file.entry_format) or detect_entry_format(entry_text)

    async def _prepare_step(
        self, spec: StepSpec, text: str, rule_sets: Sequence[RuleSet]
    ) -> tuple[StepSpec, EntryPlan]:
        """Return `spec` with its target language resolved, and the plan for `text`.

        The language is resolved once for the file, because one entry is too short to detect it.
        """
        entry_file = await self._parse_file(text)
        prose = await run_cpu_bound(len(text), lambda: entry_file.prose)
        sample = await self._document_editor.parse_document(prose[:_LANGUAGE_SAMPLE_CHARS])
        target_language = await self.create_policy(spec).resolve_target_language(sample.prose)
        if target_language is not None:
            spec = replace(spec, target_language=spec.target_language or target_language)
            entry_file = await self._parse_file(text, resolve_locale_code(spec.target_language))
        return spec, await self._build_plan(entry_file, rule_sets)

    async def _build_plan(self, entry_file: EntryFile, rule_sets: Sequence[RuleSet]) -> EntryPlan:
        """Deduplicate the entries, and resolve `rule_sets` for each combination of fields.

        Entries that `prepare_refinement` excluded are omitted. A field is a name in `rules.fields`,
        which gives the entries that it matches rules of their own.
        """
        source_files = [await self._parse_file(rule_set.source) for rule_set in rule_sets]
        deduplicate = partial(
            deduplicate_entries, entry_file, rule_sets, source_files, self._skipped_locations
        )
        entries = await run_cpu_bound(len(entry_file.source), deduplicate)
        sample_text = "\n\n".join(entry.text for entry in entries[:_LANGUAGE_SAMPLE_ENTRIES])
        sample = await self._document_editor.parse_document(sample_text[:_LANGUAGE_SAMPLE_CHARS])
        rule_sets_by_fields = {
            fields: [
                await rule_set.resolve_field_rules(fields, source_file.prose, sample)
                for rule_set, source_file in zip(rule_sets, source_files, strict=True)
            ]
            for fields in {entry.rule_fields for entry in entries}
        }
        return EntryPlan(entry_file, entries, rule_sets_by_fields)

    async def _find_entry_violations(
        self, plan: EntryPlan, entry: UniqueEntry, text: str
    ) -> list[RuleViolation]:
        """Return the violations of the rules of `entry` by `text`, which is a version of it."""
        await wait_for_time_slice()
        return await self._document_editor.find_violations(plan.get_rule_sets(entry), text)

    async def _plan_entry(
        self, spec: StepSpec, plan: EntryPlan, entry: UniqueEntry, step_label: str
    ) -> PlannedEntry:
        """Parse `entry` as a document, and plan the step `spec` on it."""
        await wait_for_time_slice()
        format, is_cue = self._detect_format(entry.text), plan.entry_file.is_sequence
        parse = partial(entry.parse_document, format, is_cue=is_cue)
        document = await run_cpu_bound(len(entry.text), parse)
        preface = format_entry_preface([entry.text], [entry.context])
        if entry.preceding_text and self.create_policy(spec).may_quote_source:
            preface = format_context_line(entry.preceding_text) + preface
        label = f"{step_label}, {entry.location}"
        execution = await self._document_editor.plan_step(
            spec, document, label, plan.get_rule_sets(entry), entry_preface=preface
        )
        return PlannedEntry(entry, document, execution)

    async def _edit_groups(
        self,
        plan: EntryPlan,
        groups: Sequence[tuple[StepSpec, Sequence[UniqueEntry]]],
        step_label: str,
        assemble_output: _OutputAssembler,
    ) -> StepOutput:
        """Apply each group's spec to its entries, and return the output for the whole file.

        `assemble_output` turns each entry's first round into its output, and may run more rounds.
        """
        entry_outputs: dict[UniqueEntry, StepOutput] = {}

        async def edit_entry(item: PlannedEntry, batch_result: BatchItemResult | None) -> None:
            """Validate the entry's edit from its batch or, without a batch, send the entry."""
            await wait_for_time_slice()
            if batch_result is None:
                await item.execution.edit_sections()
            else:
                await item.execution.edit_from_batch(batch_result)
            entry_outputs[item.entry] = await assemble_output(item, plan.get_rule_sets(item.entry))

        async def edit_group(index: int, label: str) -> None:
            """Send the batches of `groups[index]`, edit each entry, and cache the replies."""
            spec, entries = groups[index]
            if len(entries) > 1:
                await self.create_policy(spec).resolve_batching_permissions()
            items = [await self._plan_entry(spec, plan, entry, step_label) for entry in entries]
            batches = create_batches(items, label)
            responses = await gather_or_cancel(
                request_batch(self.model, batch) for batch in batches
            )
            batch_results = {
                item.entry: result
                for batch, (_, results) in zip(batches, responses, strict=True)
                for item, result in zip(batch.items, results, strict=True)
            }
            await gather_or_cancel(
                edit_entry(item, batch_results.get(item.entry)) for item in items
            )
            # A job without these plugin checks sends the same batch prompt. It must not get a
            # cached reply that was revised to satisfy them.
            if not plan.has_plugin_checks(entries[0]):
                for batch, (prompt, _) in zip(batches, responses, strict=True):
                    if reply := batch.build_final_reply():
                        self.model.cache_reply(prompt, reply)

        await map_sections(step_label, len(groups), edit_group, self.on_progress)
        return await _merge_outputs(plan, entry_outputs)

    async def _assemble_step_output(
        self, item: PlannedEntry, rule_sets: list[RuleSet]
    ) -> StepOutput:
        """Return the output of one entry in a step of a fold, after any rounds for `rule_sets`."""
        return await self._document_editor.assemble_step_output(
            item.execution, item.document, rule_sets
        )

    async def _assemble_revision(
        self, request: RevisionRequest, item: PlannedEntry, rule_sets: list[RuleSet]
    ) -> StepOutput:
        """Return the output of one entry in a revision.

        An entry's text never equals an earlier draft of the whole file, so `request.is_final_text`
        is true only at the maximum depth. Only then is the entry retried for violations of
        `rule_sets`.
        """
        return await self._document_editor.assemble_output(
            [item.execution], item.document, rule_sets, is_final_text=request.is_final_text
        )


async def _merge_outputs(
    plan: EntryPlan, entry_outputs: Mapping[UniqueEntry, StepOutput]
) -> StepOutput:
    merge = partial(plan.merge_outputs, entry_outputs)
    return await run_cpu_bound(len(plan.entry_file.source), merge)
