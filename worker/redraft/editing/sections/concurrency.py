"""Processes the sections of a text concurrently, without starving the worker's other jobs."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from redraft.cpu.scheduler import wait_for_time_slice
from redraft.protocol.events import Progress

ProgressCallback = Callable[[Progress], None]

_MAX_CONCURRENT_SECTIONS = 48
_MAX_PROGRESS_EVENTS = 50


def ignore_progress(progress: Progress) -> None:
    """Discard `progress`. This is the `ProgressCallback` for work that nobody observes."""


async def map_sections[T](
    label: str,
    section_count: int,
    process_section: Callable[[int, str], Awaitable[T]],
    on_progress: ProgressCallback,
) -> list[T]:
    """Return `process_section(index, section_label)` for each index, in index order.

    `section_label` is "{label}, section {index + 1}", or `label` if there is only one section.

    The calls run concurrently, and an exception cancels the others. `on_progress` is called only if
    there are several sections.
    """
    if section_count <= 1:
        return [await process_section(0, label)] if section_count else []
    results: dict[int, T] = {}
    pending_indexes = iter(range(section_count))
    progress_interval = section_count // _MAX_PROGRESS_EVENTS + 1
    on_progress(Progress(label=label, done=0, total=section_count))

    async def process_pending_sections() -> None:
        """Process one section after another, until `pending_indexes` is exhausted."""
        for index in pending_indexes:
            await wait_for_time_slice()
            results[index] = await process_section(index, f"{label}, section {index + 1}")
            if len(results) % progress_interval == 0 or len(results) == section_count:
                on_progress(Progress(label=label, done=len(results), total=section_count))
            await asyncio.sleep(0)  # A section with a stored reply never yields to the event loop.

    task_count = min(section_count, _MAX_CONCURRENT_SECTIONS)
    await gather_or_cancel(process_pending_sections() for _ in range(task_count))
    return [results[index] for index in range(section_count)]


async def gather_or_cancel[T](coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run `coroutines` concurrently. If one raises, cancel and await the others, then re-raise."""
    # A TaskGroup would wrap the exception that callers catch in an ExceptionGroup.
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
