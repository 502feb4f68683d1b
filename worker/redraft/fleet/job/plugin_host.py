"""Runs the plugin steps and checks of one editing job, and validates what they return.

Both are user-defined functions: a step transforms the text, and a check reports findings about an
edit. A label is a step's position in the job.
"""

from collections.abc import Awaitable, Callable
from copy import deepcopy
from typing import Any

import structlog

from redraft.editing.rules.violations import RuleViolation
from redraft.fleet.calls.hashing import hash_parts
from redraft.fleet.execution.job_execution import JobExecution
from redraft.plugins.loaded import LoadedPlugins
from redraft.plugins.plugin import Finding, JobContext, PluginFunction
from redraft.protocol.errors import JobError
from redraft.protocol.field_types import replace_lone_surrogates
from redraft.protocol.requests import Request
from redraft.runtime import user_code

log = structlog.get_logger()

_MAX_MESSAGE_LENGTH = 1000


class PluginHost:
    """Implements `PluginRunner`. Any failure of a plugin raises a `plugin_failed` JobError."""

    def __init__(
        self,
        plugins: LoadedPlugins,
        execution: JobExecution,
        job_request: Request,
        max_output_bytes: int,
    ) -> None:
        self._plugins = plugins
        self._execution = execution
        self._job_request = job_request
        self._max_output_bytes = max_output_bytes

    async def run_step[T](
        self, name: str, text: str, label: str, validate_output: Callable[[str], Awaitable[T]]
    ) -> T:
        """Run the step `name` unless its output is stored, and return `validate_output(output)`.

        A retry of the job inherits the stored output, so its stored replies still match the text.

        A new output is stored only after `validate_output` has returned without an exception.
        """
        execution, outcome_key = self._execution, f"{label} {hash_parts(name, text)}"
        if stored_output := execution.state.pop_action_outcome(outcome_key):
            return await validate_output(stored_output)
        description = f"plugin step {name!r}"
        await execution.prepare_user_code(description)
        with execution.track_user_code():
            output = await self._call_function(
                self._plugins.steps[name], description, text, error_prefix=f"{label}: "
            )
            if output_description := self._describe_invalid_output(output):
                raise JobError(
                    "plugin_failed", f"{label}: {description} returned {output_description}"
                )
            accepted_value = await validate_output(output)
            execution.journal.save_action_outcome(outcome_key, output.encode())
        return accepted_value

    def get_hint(self, name: str) -> str:
        """Return the line, possibly empty, that describes the check `name` to the model."""
        return self._plugins.checks[name].hint

    async def run_check(self, name: str, source_text: str, edited_text: str) -> list[RuleViolation]:
        """Run the check `name`, and return its findings as violations."""
        description = f"plugin check {name!r}"
        findings = await self._call_function(
            self._plugins.checks[name], description, source_text, edited_text
        )
        if findings is None:
            return []
        if not isinstance(findings, list | tuple) or not all(map(_is_valid_finding, findings)):
            message = f'{description} must return a list of Finding("reason")'
            raise JobError("plugin_failed", message)
        return [
            RuleViolation(
                name,
                _sanitize_text(finding.reason),
                _sanitize_text(finding.text),
                bool(finding.is_certain),
            )
            for finding in findings
        ]

    async def _call_function(
        self, function: PluginFunction, description: str, *texts: str, error_prefix: str = ""
    ) -> Any:
        """Call `function` with `texts` and the job's context, under the function's timeout."""
        context = JobContext(
            self._execution.claim.job_id,
            self._job_request.group,
            deepcopy(self._job_request.metadata),
            self._plugins.resources[function.plugin],
        )
        try:
            return await user_code.call_function(
                description, function.timeout_seconds, function.bind_arguments(context, *texts)
            )
        except user_code.UserCodeTimeout as error:
            raise JobError("plugin_failed", f"{error_prefix}{description} {error}") from None
        except user_code.UserCodeError as error:
            cause = error.__cause__
            log.error("plugin.raised", by=description, exc_info=(type(cause), cause, None))
            message = _sanitize_text(f"{error_prefix}{description} raised {error}")
            raise JobError("plugin_failed", message) from None

    def _describe_invalid_output(self, output: object) -> str | None:
        """Return a description of a step's invalid `output`, or None if it is a valid text."""
        if not isinstance(output, str):
            return f"{type(output).__name__}, and must return the text"
        if not output.strip():
            return "an empty text"
        try:
            size_bytes = len(output.encode())
        except UnicodeEncodeError:
            return "a text with a lone surrogate, which is not Unicode"
        if size_bytes > self._max_output_bytes:
            return f"{size_bytes} bytes, over the limit of {self._max_output_bytes}"
        return None


def _is_valid_finding(value: object) -> bool:
    return isinstance(value, Finding) and type(value.reason) is str and type(value.text) is str


def _sanitize_text(text: str) -> str:
    """Return a plugin's `text` truncated and without lone surrogates, so that it can be stored."""
    return replace_lone_surrogates(text[:_MAX_MESSAGE_LENGTH])
