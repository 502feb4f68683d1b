"""Edits a Markdown, HTML or plain text of any length: parse, split, edit each section, splice.

A step is one editing instruction, and a section is the part of the text that one model call edits.
A round is one pass over the sections. A rule set holds the user's rules (length limits, banned
words, a glossary, plugin checks). Its `enforcement` is "prompt" (only stated in the prompt),
"retry" (a violation causes another round) or "fail" (a remaining one also fails the step). An
uncertain violation is only reported as a doubt, a warning in the result. `label` prefixes call
labels and errors.
"""

from collections.abc import Callable, Sequence
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.editor import ReviewCriteria, ReviewPassage, RevisionRequest
from redraft.editing.output.failures import (
    report_violations,
    select_failing_rule_sets,
    verify_step_output,
)
from redraft.editing.output.step_output import StepOutput, build_step_output
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.rules.limits import get_length_limits
from redraft.editing.rules.rule_set import RuleSet, find_all_violations
from redraft.editing.rules.section_rules import SectionRules, build_section_rules
from redraft.editing.rules.violations import RuleViolation, select_certain_violations
from redraft.editing.sections.concurrency import ProgressCallback, map_sections
from redraft.editing.sections.context import EditContext
from redraft.editing.sections.planner import plan_review_ranges, plan_sections, plan_shortening
from redraft.editing.sections.prompt_builder import SectionRequest
from redraft.editing.sections.results import SegmentResult
from redraft.editing.sections.section_editor import SectionEditor
from redraft.editing.sections.step_execution import StepExecution
from redraft.editing.steps.instruction_classifier import InstructionClassifier
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.editing.steps.presets import get_step_spec
from redraft.editing.steps.step_policy import StepPolicy
from redraft.editing.steps.step_spec import StepSpec
from redraft.formats.markup.document import Document
from redraft.formats.registry import MARKDOWN
from redraft.model import Model
from redraft.protocol.formats import Format
from redraft.protocol.requests import Step
from redraft.protocol.results import Change, Notice
from redraft.text.diffs import compute_changes
from redraft.text.language import detect_language
from redraft.text.words import Range, collapse_whitespace
lazy from redraft.editing.output.redaction import complete_redaction

_NO_RULES = SectionRules()


class DocumentEditor:
    """The `Editor` for one document. `EntryEditor` also uses it to plan and splice each entry."""

    def __init__(
        self,
        model: Model,
        on_progress: ProgressCallback,
        format: Format = MARKDOWN.name,
        guide: str | None = None,
        keep: Sequence[str] = (),
        *,
        partial: bool = False,
        detect_format: Callable[[str], Format] | None = None,
    ) -> None:
        """Store the options of one job.

        `guide` is a style guide for the prompts, and `keep` has the terms that an edit must not
        change. With `partial`, unedited text and violations become notices and not errors. If
        `detect_format` is set, it chooses the format of each text, and `format` is ignored.
        """
        self.model = model
        self.on_progress = on_progress
        self.format: Format = format
        self.guide = guide
        self.partial = partial
        self.keep_terms = [collapse_whitespace(term) or term for term in keep]
        self._input_format: Format = format
        self._detect_format = detect_format
        self._classifier = InstructionClassifier(model)

    def create_policy(self, spec: StepSpec) -> StepPolicy:
        return StepPolicy(spec, self._classifier)

    async def validate_input(self, text: str) -> list[Notice]:
        """Return no doubts, because every string is a valid document."""
        return []

    async def parse_document(self, text: str, format: Format | None = None) -> Document:
        """Parse `text` in `format`, which defaults to the detected or the current format."""
        if format is None:
            format = self._detect_format(text) if self._detect_format else self.format
        return await run_cpu_bound(len(text), partial(Document, text, format))

    async def parse_prose(self, text: str) -> Document:
        """Parse `text` in the format of the job's input."""
        return await self.parse_document(text, self._input_format)

    async def find_violations(self, rule_sets: Sequence[RuleSet], text: str) -> list[RuleViolation]:
        if not rule_sets:
            return []
        return await find_all_violations(rule_sets, await self.parse_document(text))

    async def compute_changes(self, old_text: str, new_text: str) -> list[Change]:
        return await run_cpu_bound(len(old_text), partial(compute_changes, old_text, new_text))

    async def apply_step(
        self,
        step: Step,
        text: str,
        label: str,
        rule_sets: Sequence[RuleSet] = (),
        *,
        text_range: Range | None = None,
    ) -> StepOutput:
        """Have the model apply `step` to `text`. Raises `JobError` if the step fails.

        With `text_range`, only that range is edited and returned, but all of `text` is parsed.

        After a redaction, other occurrences of the removed data are replaced too.
        """
        document = await self.parse_document(text)
        text_range = text_range or (0, len(text))
        execution = await self.plan_step(
            get_step_spec(step), document, label, rule_sets, text_range=text_range
        )
        await execution.edit_sections()
        output = await self.assemble_step_output(execution, document, rule_sets, text_range)
        policy = execution.context.policy
        if policy.must_remove_personal_data:
            output = await complete_redaction(
                text[slice(*text_range)],
                output,
                format=self.format,
                fields=None,
                keep_terms=self.keep_terms,
                find_violations=partial(self.find_violations, select_failing_rule_sets(rule_sets)),
            )
        await verify_step_output(output, policy, rule_sets, label, partial=self.partial)
        return output

    async def apply_plugin_step(
        self, plugins: PluginRunner, name: str, text: str, label: str, rule_sets: Sequence[RuleSet]
    ) -> StepOutput:
        """Run the plugin step `name` on all of `text`, and check only `rule_sets` on its output."""

        async def verify_output(output_text: str) -> StepOutput:
            violations = await self.find_violations(rule_sets, output_text)
            output = StepOutput(output_text, violations=violations)
            report_violations(output, label, partial=self.partial)
            return output

        return await plugins.run_step(name, text, label, verify_output)

    def advance_format(self, step: Step) -> None:
        """Parse later texts in the output format of `step`, if it has one."""
        self.format = get_step_spec(step).output_format or self.format

    async def build_first_requests(
        self, spec: StepSpec, text: str, rule_sets: Sequence[RuleSet]
    ) -> list[SectionRequest]:
        """Return the request for each section of `text`, without sending any."""
        execution = await self.plan_step(spec, await self.parse_document(text), "", rule_sets)
        return await execution.build_first_requests()

    async def prepare_refinement(self, steps: Sequence[Step], text: str) -> None:
        """Do nothing, because all of a document is refined, whatever steps preceded."""

    async def split_for_review(
        self, draft: str, baseline: ReviewBaseline, criteria: ReviewCriteria
    ) -> list[ReviewPassage]:
        """Return `draft` as one passage or, if it is long, as one per section.

        Each passage is paired with the corresponding part of `baseline`, the text that the review
        shows as the original.
        """
        document = await self.parse_document(draft)
        ranges = await plan_review_ranges(criteria.policy, document)
        if len(ranges) == 1:
            return [ReviewPassage(draft, baseline.text)]
        find_originals = partial(baseline.find_original_passages, document, ranges)
        original_passages = await run_cpu_bound(len(draft), find_originals)
        return [
            ReviewPassage(draft[start:end], original_passage)
            for (start, end), original_passage in zip(ranges, original_passages, strict=True)
        ]

    async def revise_violations(
        self, request: RevisionRequest, spec: StepSpec
    ) -> StepOutput | None:
        """Apply `spec` to the sections with a certain violation. Return None if there is none."""
        rule_sets = request.criteria.rule_sets
        violations = select_certain_violations(await self.find_violations(rule_sets, request.draft))
        if not violations:
            return None
        document = await self.parse_document(request.draft)
        execution = await self.plan_step(spec, document, request.label, rule_sets)
        await execution.fix_violations(violations)
        return await self.assemble_output(
            [execution], document, rule_sets, is_final_text=request.is_final_text
        )

    async def revise_passages(
        self, request: RevisionRequest, specs: Sequence[tuple[int, StepSpec]]
    ) -> StepOutput:
        """Apply each of `specs` to the passage that has its index in `split_for_review`."""
        document, rule_sets = await self.parse_document(request.draft), request.criteria.rule_sets
        ranges = await plan_review_ranges(request.criteria.policy, document)

        async def revise_passage(spec_index: int, label: str) -> StepExecution:
            index, spec = specs[spec_index]
            execution = await self.plan_step(
                spec, document, label, rule_sets, text_range=ranges[index]
            )
            await execution.edit_sections()
            return execution

        executions = await map_sections(request.label, len(specs), revise_passage, self.on_progress)
        return await self.assemble_output(
            executions, document, rule_sets, is_final_text=request.is_final_text
        )

    async def plan_step(
        self,
        spec: StepSpec,
        document: Document,
        label: str,
        rule_sets: Sequence[RuleSet],
        *,
        text_range: Range | None = None,
        entry_preface: str | None = None,
    ) -> StepExecution:
        """Return the execution of `spec` on `text_range` of `document`, not yet started.

        No edit is requested, but the classifier may ask the model what the instruction permits. If
        `document` exceeds a length limit, the step also shortens it, unless `spec` forbids that.
        `entry_preface` is set if `document` is one entry of a file, such as a JSON value. It has
        the prompt lines that describe the entry.
        """
        policy, shortening_policy = self.create_policy(spec), None
        limits = [limit for rule_set in rule_sets for limit in get_length_limits(rule_set.rules)]
        if limits:
            is_entry = entry_preface is not None
            plan = partial(plan_shortening, policy, limits, document, is_entry=is_entry)
            shortening_policy = await run_cpu_bound(len(document.source), plan)
            policy = shortening_policy or policy
        target_language = await policy.resolve_target_language(document.prose)
        if any(rule_set.rules.glossary for rule_set in rule_sets):
            # The validator applies a glossary differently in a translation, so it needs the answer.
            await policy.is_translation()
        sections = await plan_sections(policy, document, text_range or (0, len(document.source)))
        rules = _NO_RULES
        if rule_sets:
            rules = await build_section_rules(
                rule_sets, document, sections, is_shortening=shortening_policy is not None
            )
        context = EditContext(
            policy, rules, self.keep_terms, target_language, self.guide, entry_preface or ""
        )
        return StepExecution(SectionEditor(self.model, context), sections, label, self.on_progress)

    async def assemble_step_output(
        self,
        execution: StepExecution,
        document: Document,
        rule_sets: Sequence[RuleSet],
        text_range: Range | None = None,
    ) -> StepOutput:
        """Call `assemble_output` for a step of a fold, omitting the "prompt" `rule_sets`."""
        enforced_rule_sets = [
            rule_set for rule_set in rule_sets if rule_set.enforcement != "prompt"
        ]
        return await self.assemble_output(
            [execution], document, enforced_rule_sets, text_range=text_range
        )

    async def assemble_output(
        self,
        executions: Sequence[StepExecution],
        document: Document,
        rule_sets: Sequence[RuleSet],
        *,
        text_range: Range | None = None,
        is_final_text: Callable[[str], bool] = lambda _: True,
    ) -> StepOutput:
        """Splice the results of `executions`, and run more rounds while that violates `rule_sets`.

        If `is_final_text(output_text)` is false, a review follows, so `rule_sets` are not checked.

        The rounds end when no violating section can be retried. Text that the model added and a
        rule only tolerated is then removed, if the output has no violation without it.
        """
        text_range = text_range or (0, len(document.source))
        while True:
            results = [execution.segment_results for execution in executions]
            output = await _build_output(executions, results, document, text_range)
            if not (rule_sets and executions):
                return output
            if not is_final_text(output.text):
                break
            violations = await self._check_rules(output, rule_sets, document, executions[0].context)
            if not violations:
                break
            were_sent = [await execution.fix_violations(violations) for execution in executions]
            if not any(were_sent):
                break
        strict_results = [await execution.remove_tolerated_additions() for execution in executions]
        if strict_results != results:
            strict_output = await _build_output(executions, strict_results, document, text_range)
            if not await self._check_rules(
                strict_output, rule_sets, document, executions[0].context
            ):
                return strict_output
        return output

    async def _check_rules(
        self,
        output: StepOutput,
        rule_sets: Sequence[RuleSet],
        source: Document,
        context: EditContext,
    ) -> list[RuleViolation]:
        """Return the certain violations of any of `rule_sets` by `output.text`.

        All violations of the "fail" rule sets are also appended to `output.violations`.
        """
        edited_document = await self.parse_document(output.text, context.policy.spec.output_format)
        # The glossary of a translation can be checked only against the aligned source sentences.
        if _is_translated(source, edited_document, context):
            rule_sets = [rule_set.without_glossary() for rule_set in rule_sets]
        certain_violations = []
        for rule_set in rule_sets:
            violations = await rule_set.find_violations(edited_document)
            certain_violations += select_certain_violations(violations)
            if rule_set.enforcement == "fail":
                output.violations += violations
        return certain_violations


async def _build_output(
    executions: Sequence[StepExecution],
    results: Sequence[Sequence[SegmentResult]],
    document: Document,
    text_range: Range,
) -> StepOutput:
    """Finalize `results[i]` with `executions[i]`, and splice all of them into `document`."""
    final_results = []
    for execution, execution_results in zip(executions, results, strict=True):
        final_results += await execution.finalize_results(execution_results)
    return await build_step_output(document, final_results, text_range)


def _is_translated(source: Document, edited_document: Document, context: EditContext) -> bool:
    """Return whether the step has a target language, or translates and changed the language."""
    if context.target_language is not None:
        return True
    if not context.policy.is_known_translation:
        return False
    source_language = detect_language(source.prose, best_effort=True)
    return source_language != detect_language(edited_document.prose, best_effort=True)
