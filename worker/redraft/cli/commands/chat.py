"""`redraft chat`: a conversation with an app, in the terminal.

An app is a state with actions that the model can call. The `document` app edits a text. A turn is
the job for one user message. A pending confirmation is an action that awaits the user's approval. A
private run starts its own Redis and worker, and `--fleet` uses those at `REDIS_URL`.
"""

import asyncio
import hashlib
import io
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from anyio import to_thread

from redraft.agent.loading import load_apps
from redraft.cli.connection import load_settings, open_client
from redraft.cli.inputs.files import detect_format, read_text_file
from redraft.cli.inputs.guide import read_guide
from redraft.cli.inputs.request_options import omit_none
from redraft.cli.terminal.event_printer import EventPrinter
from redraft.cli.terminal.output import (
    escape_control_characters,
    print_error,
    print_info,
    print_json,
    stderr_console,
    stdout_console,
)
from redraft.cli.terminal.wait_reporter import report_waits
from redraft.client.handles import Job
from redraft.client.options import AgentOptions
from redraft.client.session import Session
from redraft.files.atomic_write import write_atomically
from redraft.files.text_file import TextFile
from redraft.protocol.errors import InvalidRequest, JobFailed, NotFound
from redraft.protocol.events import Delta
from redraft.protocol.formats import is_document_format
from redraft.protocol.results import Pending

_STATE_DIRECTORY = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")


async def run_chat(
    path: Path | None,
    app: str,
    session_id: str | None,
    encoding: str,
    use_fleet: bool,
    as_json: bool,
    **request_fields: Any,
) -> int:
    """Run the chat loop until EOF on stdin. Return exit code 2 if a turn failed, else 0.

    `path` is a document that is saved after each edit. `app` is an app's name or MODULE:NAME.
    `session_id` names a session to store or resume. Without it, a random id is used.
    """
    settings = load_settings(use_fleet)
    if request_fields["guide"]:
        request_fields["guide"] = read_guide(request_fields["guide"])
    app_specs = [app] if ":" in app else []
    app_name = list(load_apps(app_specs))[-1] if app_specs else app
    if path and app_name != "document":
        raise InvalidRequest(f"only the document app accepts FILE, but --app is {app}")
    format = request_fields["format"] = detect_format(path, request_fields["format"])
    if format and not is_document_format(format):
        raise InvalidRequest(f"chat does not support the {format} format; use `redraft edit`")
    read_file = partial(read_text_file, path, encoding, settings.max_text_bytes)
    file = read_file() if path else None
    session_directory = _get_session_directory(session_id) if session_id else None
    async with open_client(settings, session_directory=session_directory, apps=app_specs) as client:
        options = cast(AgentOptions, omit_none(stream=True, **request_fields))
        session = client.session(session_id or secrets.token_hex(8), app=app_name)
        chat_loop = _ChatLoop(session, file, read_file, options, as_json=as_json)
        await chat_loop.run()
    return 2 if chat_loop.has_failed else 0


def _get_session_directory(session_id: str) -> Path:
    """Return the directory in which a private run stores the session between commands."""
    return _STATE_DIRECTORY / "redraft/chat" / hashlib.sha256(session_id.encode()).hexdigest()[:24]


class _ChatLoop:
    """Sends each line of standard input to `session`, and prints the reply.

    If set, `file` is read again with `read_file` before each message, and is saved when a
    turn has changed its text.
    """

    def __init__(
        self,
        session: Session,
        file: TextFile | None,
        read_file: Callable[[], TextFile],
        options: AgentOptions,
        *,
        as_json: bool,
    ) -> None:
        self.has_failed = False
        self._session = session
        self._file = file
        self._read_file = read_file
        self._options = options
        self._as_json = as_json
        self._event_printer = EventPrinter(stderr_console, initial_text=file.text if file else "")

    async def run(self) -> None:
        """Run one turn for each input line. If a confirmation is pending, the line is its reply."""
        pending_confirmation = await self._resume_session()
        print_info("Enter a message. Ctrl-D ends the conversation.")
        while (
            line := await _read_line("confirm? [y/N] " if pending_confirmation else "> ")
        ) is not None:
            if pending_confirmation:
                is_approved = line.lower() in ("y", "yes")
                job = await self._session.confirm(
                    is_approved, pending_id=pending_confirmation.id, **self._options
                )
            elif line:
                options: AgentOptions = {**self._options, "priority": "high"}
                job = await self._session.say(line, set_state=self._read_file_state(), **options)
            else:
                continue
            pending_confirmation = await self._follow_turn(job)

    def _read_file_state(self) -> dict[str, str] | None:
        """Return the app state with the file's current text, which an editor may have changed.

        Reloads `_file` from disk. Returns None if the chat has no file.
        """
        if self._file and self._file.path:
            self._file = self._read_file()
        return {"text": self._file.text} if self._file else None

    async def _resume_session(self) -> Pending | None:
        """Load the stored session, if any. Print and return its pending confirmation.

        Returns None if there is no such session or confirmation, or if the file's text differs from
        the session's.
        """
        try:
            stored_session = await self._session.read()
        except NotFound:
            return None
        if self._file and stored_session.state.get("text") != self._file.text:
            return None  # The first message replaces the text, which discards the confirmation.
        stored_text = str(stored_session.state.get("text", ""))
        self._event_printer = EventPrinter(stderr_console, initial_text=stored_text)
        if stored_session.pending:
            stdout_console.print(escape_control_characters(stored_session.pending.question))
        return stored_session.pending

    async def _follow_turn(self, job: Job) -> Pending | None:
        """Print the events and the reply of `job`, and return its pending confirmation, if any.

        The edited text is saved to the file, even after a failure. A failure is printed, and sets
        `has_failed`. Cancelling this coroutine cancels `job`.
        """
        reply_printer = _ReplyPrinter()
        try:
            with report_waits(job):
                async for event in job.events():
                    if self._as_json:
                        print_json(event)
                    elif isinstance(event, Delta):
                        reply_printer.print_delta(event)
                    elif event.type not in ("started", "finished"):
                        reply_printer.end_line()
                        self._event_printer.print_event(event)
            result = await job.result()
        except JobFailed as error:
            reply_printer.end_line()
            print_error(str(error))
            self.has_failed = True
            with suppress(NotFound):  # The actions before the failure are not rolled back.
                self._save_file((await self._session.state()).get("text"))
            return None
        except asyncio.CancelledError:
            await job.cancel()
            raise
        if not self._as_json:
            reply_printer.complete_reply(result.text or "")
        self._save_file((result.state or {}).get("text"))
        return result.pending

    def _save_file(self, text: str | None) -> None:
        """Write `text` to `_file`, unless the file has no path or already contains `text`."""
        file = self._file
        if file and file.path and text is not None and text != file.text:
            content = file.encode(text)
            write_atomically(file.path, content, file)
            self._file = replace(file, raw_bytes=content, text=text)
            print_info(f"Saved {file.name}.")


class _ReplyPrinter:
    """Prints a streamed reply to stdout, one delta at a time."""

    def __init__(self) -> None:
        self._printed_text = ""

    def print_delta(self, delta: Delta) -> None:
        """Print `delta` if it continues the printed text. `complete_reply` prints missed deltas."""
        if delta.offset == 0:
            self.end_line()
        if delta.offset == len(self._printed_text):
            stdout_console.print(escape_control_characters(delta.text), end="")
            self._printed_text += delta.text

    def end_line(self) -> None:
        """Print a newline if a reply is partly printed, and reset the printed text."""
        if self._printed_text:
            stdout_console.print()
        self._printed_text = ""

    def complete_reply(self, reply: str) -> None:
        """Print the unprinted suffix of `reply`, or all of `reply` if the printed text differs."""
        if reply.startswith(self._printed_text):
            unprinted_text = reply.removeprefix(self._printed_text)
        else:
            unprinted_text = f"\n{reply}"
        stdout_console.print(escape_control_characters(unprinted_text))


async def _read_line(prompt: str) -> str | None:
    """Return the next line of standard input, stripped, or None at EOF.

    The read runs in a thread that is abandoned on cancellation, because a private worker shares
    this event loop.
    """
    if sys.stdin.isatty():
        stderr_console.print(prompt, end="", style="bold")
    # Unbuffered, because Python aborts at exit if an abandoned thread owns a buffer's lock.
    stdin = io.FileIO(sys.stdin.fileno(), closefd=False)
    line = await to_thread.run_sync(stdin.readline, abandon_on_cancel=True)
    return line.decode(errors="replace").strip() if line else None
