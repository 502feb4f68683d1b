"""Cancels the work of an HTTP request at a timeout, a disconnect or another event."""

import asyncio
from collections.abc import Awaitable

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive


class TaskInterruptedError(Exception):
    """`run_until_interrupted` cancelled its work."""


async def run_until_interrupted[T](
    work: Awaitable[T], interrupt: Awaitable[object], timeout_seconds: float | None = None
) -> T:
    """Await `work`. Cancel it and raise TaskInterruptedError on `interrupt` or a timeout."""
    work_task, interrupt_task = asyncio.ensure_future(work), asyncio.ensure_future(interrupt)
    try:
        await asyncio.wait(
            [work_task, interrupt_task],
            timeout=timeout_seconds,
            return_when=asyncio.FIRST_COMPLETED,
        )
        if not work_task.done():
            raise TaskInterruptedError
        return work_task.result()
    finally:
        work_task.cancel()
        interrupt_task.cancel()


async def cancel_on_disconnect[T](request: Request, work: Awaitable[T]) -> T:
    """Await `work`, or cancel it and raise ClientDisconnect if the client disconnects.

    The caller must read the request's body first, because any unread body is discarded.
    """
    try:
        return await run_until_interrupted(work, wait_for_disconnect(request.receive))
    except TaskInterruptedError:
        raise ClientDisconnect from None


async def wait_for_disconnect(receive: Receive) -> None:
    """Return when the client disconnects, discarding all other ASGI messages."""
    while (await receive())["type"] != "http.disconnect":
        pass
