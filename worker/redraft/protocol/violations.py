"""Builds the error for failed checks, both in workers and in clients that assemble a file."""

from collections.abc import Sequence
from dataclasses import replace

from redraft.protocol.checks import CheckName
from redraft.protocol.errors import ErrorCode
from redraft.protocol.results import Failure, MessageParts, ViolationRecord

_MAX_VIOLATION_COUNT = 100
_HINTS_BY_CHECK: dict[str, str] = {
    CheckName.CONTACTS: "remove it from the input, or list it in keep"
}
_PARTIAL_HINT = "pass partial to accept a result that lists such parts"


def build_check_failure(
    stage: str,
    violations: Sequence[tuple[str, str, str | None]],
    *,
    quotation: str = "",
    suggests_partial: bool = True,
    code: ErrorCode = "check_failed",
) -> Failure:
    """Return the error for the `violations` that were found in `stage`, such as "step 2".

    Each violation is `(check, reason, location)`. `quotation` is the first violation's text.

    At most `_MAX_VIOLATION_COUNT` distinct violations are listed, and the message describes the
    first. With `suggests_partial`, the message also suggests the request option `partial`.
    """
    distinct_violations = list(dict.fromkeys(violations))[:_MAX_VIOLATION_COUNT]
    violation_records = [
        ViolationRecord(check=check, reason=reason, place=location)
        for check, reason, location in distinct_violations
    ]
    parts = MessageParts(stage, len(violations), suggests_partial)
    message, parts = _format_message(parts, violation_records[0], quotation)
    return Failure(
        code=code,
        message=message,
        breaches=violation_records,
        message_parts=parts if violation_records[0].place else None,
    )


def replace_violations(failure: Failure, violations: list[ViolationRecord]) -> Failure:
    """Return `failure` with `violations`, and with the first violation's location in `message`.

    `failure` is not mutated. The message is unchanged if `violations` is empty or `failure` has no
    `message_parts`, which is the case if its first violation had no location.
    """
    updated_failure = failure.model_copy(update={"breaches": violations})
    if (parts := failure.message_parts) and violations:
        quotation = failure.message[slice(*parts.quotation_range)]
        updated_failure.message, updated_failure.message_parts = _format_message(
            parts, violations[0], quotation
        )
    return updated_failure


def _format_message(
    parts: MessageParts, first_violation: ViolationRecord, quotation: str
) -> tuple[str, MessageParts]:
    """Return the message, and `parts` with the range of `quotation` in that message."""
    message = f"{parts.stage}: {first_violation.check} check: {first_violation.reason}"
    if quotation:
        message += f", in {quotation}"
    quotation_range = len(message) - len(quotation), len(message)
    if first_violation.place:
        message += f", at {first_violation.place}"
    if parts.violation_count > 1:
        message += f" (and {parts.violation_count - 1} more)"
    if first_violation.check in _HINTS_BY_CHECK:
        message += f"; {_HINTS_BY_CHECK[first_violation.check]}"
    if parts.suggests_partial:
        message += f"; {_PARTIAL_HINT}"
    return message, replace(parts, quotation_range=quotation_range)
