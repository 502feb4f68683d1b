"""Prints a job's events and result in human-readable form.

A revision is the job's text after a step. A notice reports a passage that was left unedited, or
whose edit could not be verified (a doubt). An action is a tool call of an agent job.
"""

from pydantic_core import to_json
from rich.console import Console
from rich.text import Text

from redraft.cli.terminal.formatting import format_estimate, format_usage
from redraft.cli.terminal.output import escape_control_characters, format_single_line
from redraft.cli.terminal.word_diff import abbreviate_text, render_word_diff
from redraft.protocol.checks import CheckName
from redraft.protocol.events import (
    Action,
    Event,
    Finished,
    Progress,
    Retry,
    Review,
    Revision,
    Started,
    Waiting,
)
from redraft.protocol.results import Result, Usage

_MAX_ACTION_LENGTH = 300
"""The maximum printed length of an action's call, and of its outcome."""
_MAX_PROGRESS_LINES = 5
"""The limit on the progress lines of one step."""


class EventPrinter:
    """Prints the events of one job, or of the consecutive jobs of a session.

    A revision is printed as a word diff against the previous text, which starts as `initial_text`.
    With `prints_full_text`, the source and every revision are printed in full instead.
    """

    def __init__(
        self, console: Console, *, prints_full_text: bool = False, initial_text: str = ""
    ) -> None:
        self._console = console
        self._prints_full_text = prints_full_text
        self._current_text = initial_text
        self._last_status_line = ""

    def print_event(self, event: Event) -> None:
        """Print `event`. An event of any other type, such as a streamed delta, is ignored."""
        match event:
            case Started():
                self._print_start(event)
            case Revision():
                self._print_revision(event)
            case Review():
                verdict = "approved" if event.approved else "not approved"
                self._print_heading(f"review {event.n}: {verdict}", event.feedback)
            case Action():
                self._print_action(event)
            case Retry():
                self._print_heading(f"attempt {event.attempt} failed", event.reason, "yellow")
            case Waiting():
                self._print_status_line(f"waiting: {event.reason}")
            case Progress():
                self._print_progress(event)
            case Finished(result=Result(estimate=Usage() as estimate)):
                self._print_heading("dry run", format_estimate(estimate), "green")
            case Finished(result=result):
                # The other notices were printed with their revisions.
                field_doubts = [doubt for doubt in result.doubts if doubt.check == CheckName.FIELDS]
                self.print_notices(
                    result.model_copy(update={"unedited": [], "doubts": field_doubts})
                )
                self.print_summary(result)

    def print_summary(self, result: Result) -> None:
        """Print the status, error, notice counts and usage of `result`.

        For an agent job, which has a `history`, the reply is printed first.
        """
        if result.history:
            self._console.print(escape_control_characters(result.text or ""))
        title: str = result.status
        if result.status != "cancelled":
            title += f" ({result.error.code if result.error else result.stop_reason})"
        details = [result.error.message] if result.error else []
        if result.unedited:
            details.append(f"{len(result.unedited)} unedited")
        if result.doubts:
            details.append(f"{len(result.doubts)} doubted")
        details.append(format_usage(result.usage))
        color = "green" if result.status == "done" else "red"
        self._print_heading(title, "; ".join(details), color)

    def print_notices(self, source: Revision | Result, prefix: str = "") -> None:
        """Print the unedited parts and the doubts of `source`, each starting with `prefix`."""
        for label, notices in (("unedited", source.unedited), ("doubt", source.doubts)):
            for notice in notices:
                location = f"{notice.place}: " if notice.place else ""
                title = f"{prefix}{location}{label} ({notice.check})"
                self._print_heading(title, notice.reason, "yellow")
                quoted_text = format_single_line(abbreviate_text(notice.text))
                self._console.print(f"  {quoted_text}", style="dim")

    def _print_start(self, event: Started) -> None:
        """Print the job's heading, and store the job's text as the base of the next diff."""
        self._current_text = event.text or self._current_text
        self._print_heading(f"{event.kind} {event.job_id}", event.request.get("message") or "")
        if self._prints_full_text and self._current_text:
            self._console.print(escape_control_characters(self._current_text))

    def _print_revision(self, event: Revision) -> None:
        """Print the revision and its notices, and store its text as the base of the next diff."""
        model_names = f"  ({', '.join(event.models)})" if event.models else ""
        self._print_heading(f"revision {event.n}", event.instruction + model_names)
        if self._prints_full_text:
            self._console.print(escape_control_characters(event.text))
        else:
            has_color = self._console.color_system is not None
            self._console.print(
                render_word_diff(self._current_text, event.text, has_color=has_color)
            )
        self._current_text = event.text
        self.print_notices(event)

    def _print_action(self, event: Action) -> None:
        call_text = f"{event.name} {to_json(event.arguments).decode()}"
        outcome_text = event.error or to_json(event.result).decode()
        if event.may_have_run:
            outcome_text = f"outcome unknown: {outcome_text}"
        color = "red" if event.error else "magenta"
        self._print_heading(
            call_text[:_MAX_ACTION_LENGTH], outcome_text[:_MAX_ACTION_LENGTH], color
        )

    def _print_progress(self, event: Progress) -> None:
        """Print only every Nth section and the last, for at most `_MAX_PROGRESS_LINES` lines."""
        sections_per_line = event.total // _MAX_PROGRESS_LINES + 1
        if event.done == event.total or event.done % sections_per_line == 0:
            self._print_status_line(f"{event.label}: {event.done} of {event.total} sections")

    def _print_heading(self, title: str, detail: str = "", color: str = "cyan") -> None:
        styled_title = (f"● {format_single_line(title)}", f"bold {color}")
        suffix = f"  {format_single_line(detail)}" if detail else ""
        self._console.print(Text.assemble(styled_title, suffix))

    def _print_status_line(self, line: str) -> None:
        """Print `line` unless equal to the previous status line."""
        if line != self._last_status_line:
            self._console.print(format_single_line(line), style="dim")
        self._last_status_line = line
