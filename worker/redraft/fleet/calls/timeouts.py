"""A call timeout that does not count the time that a call spends in the server's queue."""

import asyncio

from redraft.fleet.calls.scheduled_request import Permit
from redraft.llm.completion import CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.provider import Provider


async def complete_with_timeout(
    provider: Provider, permit: Permit, timeout_seconds: float
) -> CompletionResponse:
    """Send the permit's request. Raise a `model_timeout` error if no response arrives.

    The timeout restarts whenever any worker receives the response to an earlier call, because the
    server may have queued this call behind the earlier call.
    """
    scheduled_request = permit.call.scheduled_request
    loop = asyncio.get_running_loop()
    expiry_task: asyncio.Task[None] | None = None

    async def expire_when_queue_stalls() -> None:
        """Trigger `timeout` once no earlier call has had a response for `timeout_seconds`."""
        while True:
            idle_seconds = (
                await scheduled_request.execution.journal.read_seconds_since_earlier_response(
                    provider.config.name,
                    permit.granted_at_ms,
                    reorder_window_seconds=timeout_seconds / 2,
                )
            )
            if idle_seconds is None or idle_seconds >= timeout_seconds:
                timeout.reschedule(0)
                return
            await asyncio.sleep(timeout_seconds - idle_seconds)

    def start_expiry_task() -> None:
        nonlocal expiry_task
        expiry_task = loop.create_task(expire_when_queue_stalls())

    timer = loop.call_later(timeout_seconds, start_expiry_task)
    try:
        async with asyncio.timeout(None) as timeout:
            return await provider.complete(scheduled_request.request)
    except TimeoutError:
        # An agent's model reads this message if an action's edit fails, so its wording is fixed.
        message = f"the model did not answer within {timeout_seconds:g} s (REDRAFT_CALL_TIMEOUT)"
        raise ProviderError(ErrorCategory.TRANSIENT, "model_timeout", message) from None
    finally:
        timer.cancel()
        if expiry_task:
            expiry_task.cancel()
