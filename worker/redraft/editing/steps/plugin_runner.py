"""The interface through which an editing job calls the steps and checks of plugins."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from redraft.editing.rules.violations import RuleViolation


class PluginRunner(Protocol):
    """Calls plugin functions by name. A failure raises a JobError that names the function."""

    async def run_step[T](
        self, name: str, text: str, label: str, validate_output: Callable[[str], Awaitable[T]]
    ) -> T:
        """Run the step `name` on `text`, and return `validate_output(output)`.

        Once that returns, the output is stored under `label` and the step does not run again.
        """

    async def run_check(self, name: str, source_text: str, edited_text: str) -> list[RuleViolation]:
        """Return the violations that the check `name` reports for the whole `edited_text`."""

    def get_hint(self, name: str) -> str:
        """Return the line that describes the check `name` to the model in an edit prompt, or ""."""
