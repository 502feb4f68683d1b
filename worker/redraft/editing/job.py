"""Runs a fold or refine job as a stream of events, and reduces those events to its result.

Fold applies the request's steps in order, and refine then alternates reviews and revisions. Each
step also yields a `Revision`. A job is delivered to a worker again if it was interrupted.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.document_editor import DocumentEditor
from redraft.editing.editor import Editor
from redraft.editing.fold import fold
from redraft.editing.output.failures import report_violations
from redraft.editing.output.notices import assign_revision_number
from redraft.editing.output.step_output import StepOutput
from redraft.editing.refine import refine
from redraft.editing.review_baseline import select_review_baseline
from redraft.editing.reviewer import Reviewer
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.schedule import RuleSchedule
from redraft.editing.sections.concurrency import ProgressCallback
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.model import Model
from redraft.protocol.events import Event, Review, Revision
from redraft.protocol.formats import is_document_format
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Result
lazy from redraft.editing.entries.entry_editor import EntryEditor


def create_editor(
    request: EditRequest, model: Model, on_progress: ProgressCallback, *, partial: bool
) -> Editor:
    """Return the editor for the format of `request`. `partial` replaces `request.partial`."""
    if is_document_format(request.format):
        return DocumentEditor(
            model, on_progress, request.format, request.guide, request.keep, partial=partial
        )
    return EntryEditor(model, on_progress, request, partial=partial)


class EditJob:
    """One fold or refine job. Pass the events of `iter_events` to `build_result`."""

    def __init__(
        self,
        request: EditRequest,
        model: Model,
        plugins: PluginRunner,
        on_progress: ProgressCallback,
    ) -> None:
        self._request = request
        self._editor = create_editor(request, model, on_progress, partial=request.partial)
        self._schedule = RuleSchedule(request, self._editor, plugins)
        self._refine_rule_set: RuleSet | None = None
        """The rules for the refined text. Without a refine stage, the last step enforces them."""

    async def iter_events(
        self, stored_events: Sequence[Revision | Review] = ()
    ) -> AsyncIterator[Event]:
        """Yield the `stored_events` of an earlier delivery, then continue the job after them."""
        request, editor = self._request, self._editor
        for event in stored_events:
            yield event
        # `texts[n]` is the text of revision `n`, and revision 0 is the input.
        texts = [request.text]
        texts += (event.text for event in stored_events if isinstance(event, Revision))
        steps, refine_stage = request.get_stages()
        if steps:
            async for revision in fold(texts[-1], steps, editor, self._schedule, len(texts) - 1):
                if not refine_stage:
                    texts[-1] = ""  # Only refining reads earlier texts, so free the memory.
                texts.append(revision.text)
                yield revision
        if not refine_stage:
            return
        drafts = texts[len(steps) :]
        select_baseline = partial(select_review_baseline, texts, steps, request.format)
        baseline = await run_cpu_bound(len(request.text), select_baseline)
        await editor.prepare_refinement(steps, drafts[0])
        self._refine_rule_set = await self._schedule.get_result_rule_set(drafts[0])
        reviewer = Reviewer(editor, baseline, refine_stage, self._refine_rule_set)
        last_event = stored_events[-1] if stored_events else None
        review = last_event if isinstance(last_event, Review) else None
        async for event in refine(drafts, len(texts) - 1, refine_stage.max_depth, reviewer, review):
            yield event

    async def build_result(self, events: AsyncIterator[Event]) -> Result:
        """Consume `events`, which come from `iter_events`, and return the job's result.

        The result has the last revision's text and the notices of all revisions. Raises `JobError`
        if the input is malformed or, without `request.partial`, if the refined text violates a
        rule.
        """
        request = self._request
        text, revision_number = request.text, 0
        result = Result(status="done", stop_reason="completed")
        result.doubts = await self._editor.validate_input(text)
        async for event in events:
            if isinstance(event, Review):
                result.approved = event.approved
                result.stop_reason = "approved" if event.approved else "max_depth"
            elif isinstance(event, Revision):
                text, revision_number = event.text, event.n
                result.unedited += event.unedited
                result.doubts += event.doubts
                if result.approved is not None:  # A later review overwrites this stop reason.
                    result.stop_reason = "converged"
        result.text = text
        if self._refine_rule_set:
            violations = await self._editor.find_violations([self._refine_rule_set], text)
            output = StepOutput(text, violations=violations)
            report_violations(output, "refine", partial=request.partial)
            result.unedited += assign_revision_number(output.unedited, revision_number)
            result.doubts += assign_revision_number(output.doubts, revision_number)
        if request.changes:
            result.changes = await self._editor.compute_changes(request.text, text)
            result.offset_unit = "code_point"
        return result
