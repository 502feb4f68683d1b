"""Folds a list of steps over a text: each step edits the output of the previous one."""

from collections.abc import AsyncIterator, Sequence

from redraft.editing.editor import Editor
from redraft.editing.rules.schedule import RuleSchedule
from redraft.protocol.events import Revision
from redraft.protocol.requests import Step
from redraft.runtime.tracing import start_span


async def fold(
    text: str,
    steps: Sequence[Step],
    editor: Editor,
    schedule: RuleSchedule,
    completed_step_count: int = 0,
) -> AsyncIterator[Revision]:
    """Yield a revision for each remaining step. `text` is the output of the completed steps.

    A step with `use` runs that plugin function, and any other calls the model. The first
    `completed_step_count` steps, from before the job was resumed, only update the editor's format.
    """
    for step_number, step in enumerate(steps, start=1):
        if step_number > completed_step_count:
            label = f"step {step_number}"
            rule_sets = await schedule.get_step_rule_sets(step_number, step, text)
            with start_span("step", n=step_number, plugin=step.use):
                if step.use:
                    output = await editor.apply_plugin_step(
                        schedule.plugins, step.use, text, label, rule_sets
                    )
                else:
                    output = await editor.apply_step(step, text, label, rule_sets)
            text = output.text
            yield await output.build_revision(step_number, step.use or step.instruction)
        editor.advance_format(step)
