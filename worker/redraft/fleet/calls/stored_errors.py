"""Converts the errors of a prompt to their stored form, and back when a job is resumed.

The stored format has one text field for an error, and workers of different versions share it.
This module alone depends on the layout of that text. All other code reads the errors' attributes.

A check is a named validation of a reply. A retry hint is the text that tells the model, in the next
attempt, why its reply was rejected. A label is a prompt's position in its job.
"""

from redraft.model import ReplyRejectedError, TooLongError, format_check_failure
from redraft.protocol.errors import ErrorCode
from redraft.store.journal.state import FailedAttempts


def add_failed_attempt(attempts: FailedAttempts, rejection: ReplyRejectedError) -> FailedAttempts:
    """Return `attempts` with one more failure. The latest retry hint of any attempt is kept."""
    return FailedAttempts(
        attempt_count=attempts.attempt_count + 1,
        error_code=rejection.code,
        reason=format_check_failure(rejection.check, rejection.reason),
        retry_hint=rejection.retry_hint or attempts.retry_hint,
    )


def decode_last_rejection(attempts: FailedAttempts) -> ReplyRejectedError:
    """Return the rejection that `add_failed_attempt` last added to `attempts`."""
    # If a check rejected the reply, the stored reason is "{check} check: {retry_hint}".
    suffix = f" check: {attempts.retry_hint}"
    if attempts.reason.endswith(suffix):
        check = attempts.reason.removesuffix(suffix)
        return ReplyRejectedError(check, attempts.retry_hint, attempts.error_code)
    return ReplyRejectedError("", attempts.reason, attempts.error_code)


def decode_length_error(
    stored_error: tuple[ErrorCode, str], label: str, attempt_count: int
) -> TooLongError:
    """Return the error for the prompt `label`, from a stored code and "{label}: {reason}"."""
    code, text = stored_error
    if text.startswith(f"{label}: "):
        reason = text.removeprefix(f"{label}: ")
    else:  # A resume record was written by another job, whose label for the prompt may differ.
        reason = text.partition(": ")[2]
    return TooLongError(code, label, reason, attempt_count=attempt_count)
