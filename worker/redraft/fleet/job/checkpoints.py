"""Stores a job's outputs exactly once, although a resumed job yields its earlier outputs again.

A checkpoint has the number of outputs stored so far, and the job's usage at its last `Revision`. It
is saved after each new output.
"""

from collections.abc import AsyncIterator, Callable
from typing import Any

from redraft.fleet.calls.budget import JobBudget
from redraft.fleet.execution.job_execution import JobExecution
from redraft.protocol.events import BaseEvent, Revision
from redraft.store.journal.state import Checkpoint


async def store_new_outputs[T](
    outputs: AsyncIterator[T],
    execution: JobExecution,
    budget: JobBudget,
    save_to_session: Callable[[Any], None] | None = None,
) -> AsyncIterator[T]:
    """Yield every output, and store the outputs after the job's last checkpoint.

    An event is appended to the job's log, and any other output is passed to `save_to_session`.
    The `usage` of each new `Revision` is set to the job's usage since the previous revision.
    """
    checkpoint, output_count = execution.state.checkpoint, 0
    async for output in outputs:
        output_count += 1
        if output_count > checkpoint.output_count:
            if isinstance(output, Revision):
                output.usage = budget.usage.subtract(checkpoint.usage).to_usage()
                checkpoint = Checkpoint(output_count, budget.usage)
            else:
                checkpoint = checkpoint._replace(output_count=output_count)
            if isinstance(output, BaseEvent):
                execution.journal.append_event(output)
            elif save_to_session:
                save_to_session(output)
            execution.journal.save_checkpoint(checkpoint)
        yield output
