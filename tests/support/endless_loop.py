"""A CPU-bound function that never returns, for the tests of cancellation."""

import asyncio
import threading
from contextlib import suppress

LARGE_INPUT_CHARS = 5_000_000
"""An input size in the largest size class of the CPU scheduler."""


class EndlessLoop:
    """A function that never returns, checks no flag and catches every `Exception`."""

    def __init__(self):
        self.started_event, self.stopped_event = threading.Event(), threading.Event()

    def __call__(self):
        try:
            self.started_event.set()
            while True:
                with suppress(Exception):
                    sum(range(100))
        finally:
            self.stopped_event.set()


async def wait_for_thread_event(event):
    assert await asyncio.to_thread(event.wait, 30)
