"""Apps for testing agents, with actions that fail, block or crash on request.

tests/stored/ has sessions of the app "tally" and calls of `note` and `clear`, so keep the names.
"""

import asyncio
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from redraft import App, Context
from tests.support.plugins import block_until_ended


@dataclass
class Tally:
    """The app's state. `seen` lists the arguments of `note`, and is a stored field name."""

    seen: list[int] = field(default_factory=list)


app = App("tally", Tally, role="ROLE", info="INFO")
small_window_app = App("small_window", Tally, window_tokens=20)
small_window_app.summariser(lambda summary, messages: f"{summary}+{len(messages)}")


@app.action
async def note(tally: Tally, n: int):
    tally.seen.append(n)


@app.action(confirm=True)
def clear(tally: Tally):
    tally.seen.clear()


@app.action(timeout=0.5)
def simulate_failure(tally: Tally, mode: str):
    """Change the state, and then fail. `mode` is "corrupt", "hang" or "raise"."""
    tally.seen.append("text" if mode == "corrupt" else 99)
    if mode == "hang":
        time.sleep(3)
    if mode == "raise":
        raise KeyError("no")


@app.action
async def raise_cancelled_error(tally: Tally):
    raise asyncio.CancelledError


@app.action(timeout=0.3)
async def edit_with_short_timeout(tally: Tally, context: Context):
    return await context.edit("word " * 300, "proofread")


@app.action
def return_long_text(tally: Tally):
    return "x" * 100_000


@app.action
async def crash_once(tally: Tally, context: Context, path: str):
    """Append the idempotency key to `path`, and exit the process if this is the first run."""
    keys_path = Path(path)
    is_first_run = not keys_path.exists()
    with keys_path.open("a") as keys_file:
        print(context.key, file=keys_file)
    if is_first_run:
        os._exit(1)
    await asyncio.sleep(0)


@app.action
async def block_event_loop(tally: Tally, context: Context, path: str, in_child_task: bool = False):
    """Append a line to `path`, and block the worker's event loop until the job has ended."""

    async def record_and_block():
        with Path(path).open("a") as runs_file:
            print("ran", file=runs_file)
        block_until_ended(context.job_id)

    await (asyncio.create_task(record_and_block()) if in_child_task else record_and_block())
