"""The exceptions for an unusable reply, and for a prompt that got no usable reply.

A check is a named validation of a reply, such as of its length. An attempt is one of the limited
number of tries that a text gets.
"""

from typing import get_args

from redraft.protocol.errors import ErrorCode, JobError

ALL_ERROR_CODES: tuple[ErrorCode, ...] = get_args(ErrorCode)


def format_check_failure(check: str, reason: str) -> str:
    return f"{check} check: {reason}" if check else reason


class ReplyRejectedError(Exception):
    """One reply is unusable. The rejection uses one attempt.

    If `check` names a check, the next attempt shows `reason` to the model as `retry_hint`.
    """

    def __init__(self, check: str, reason: str, code: ErrorCode = "check_failed") -> None:
        super().__init__(format_check_failure(check, reason))
        self.check = check
        self.reason = reason
        self.retry_hint = reason if check else ""
        self.code: ErrorCode = code


class PromptError(JobError):
    """The prompt got no usable reply. `label` is its position in the job, such as "step 2".

    `check` names the check that rejected the last reply, or is empty if the call itself failed.
    `attempt_count` is the number of attempts used on the text so far, and is set by the attempt
    loop.
    """

    def __init__(
        self, code: ErrorCode, label: str, reason: str, *, check: str = "", attempt_count: int = 0
    ) -> None:
        super().__init__(code, f"{label}: {format_check_failure(check, reason)}")
        self.reason = reason
        self.check = check
        self.attempt_count = attempt_count


class TooLongError(PromptError):
    """The prompt exceeds the model's context, or the reply exceeds its output limit."""
