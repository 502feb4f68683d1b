"""Fails an assembled output in the same form in which a worker fails a job."""

from collections.abc import Sequence
from typing import NoReturn

from redraft.protocol.errors import ErrorCode, JobFailed
from redraft.protocol.results import Notice, Result
from redraft.protocol.violations import build_check_failure


def report_violations(
    result: Result, violations: Sequence[Notice], *, partial: bool, stage: str = ""
) -> None:
    """With `partial`, add `violations` to `result.unedited`. Otherwise raise JobFailed if any.

    `violations` are failed checks. `partial` is the request field that accepts an incompletely
    edited output. `stage` names the failed stage in the error, and defaults to the first
    violation's step.
    """
    if partial:
        result.unedited += violations
    elif violations:
        raise_check_failure(result, violations, stage=stage)


def raise_check_failure(
    result: Result,
    violations: Sequence[Notice],
    *,
    stage: str = "",
    code: ErrorCode = "check_failed",
    suggests_partial: bool = True,
) -> NoReturn:
    """Raise JobFailed for `violations`, with the usage and the metadata of `result`.

    The error quotes no notice's `text`. `stage` defaults to the step of the first violation.

    `suggests_partial` allows the message to suggest the request field `partial`, which accepts an
    incompletely edited output.
    """
    failure = build_check_failure(
        stage or f"step {violations[0].step}",
        [(notice.check, notice.reason, notice.place) for notice in violations],
        suggests_partial=suggests_partial,
        code=code,
    )
    raise JobFailed(
        Result(status="failed", error=failure, usage=result.usage, metadata=result.metadata)
    )
