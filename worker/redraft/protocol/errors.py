"""The exceptions that callers catch, and the error codes of failed jobs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import ValidationError

from redraft.protocol.results import Failure, Result, Status

ErrorCode = Literal[
    "invalid_request",
    "expired",
    "token_budget",
    "max_cost",
    "timeout",
    "deadline",
    "too_many_deliveries",
    "check_failed",
    "plugin_failed",
    "blocked_worker",
    "refused",
    "too_long",
    "over_rate_limit",
    "model_error",
    "model_timeout",
    "model_unreachable",
    "model_not_found",
    "bad_key",
    "no_credit",
    "internal_error",
]


class RedraftError(Exception):
    """The base class of the errors that redraft raises to callers. Its message is for display."""

    sent: Sequence[str] = ()
    """The ids of the jobs that `submit_many` enqueued before a partial failure."""


class InvalidRequest(RedraftError, ValueError):
    """The request was rejected, and nothing was enqueued."""

    request_index = 0
    """The index of the invalid request in the argument of `submit_many`."""


class JobConflict(RedraftError):
    """The job id is already in use for a different request."""


class NotFound(RedraftError, LookupError):
    """Redis has no such job or session: it was never submitted, was deleted, or has expired."""


class ResultsMissing(NotFound):
    """An export has yielded a group's stored results, but `count` more expired or were evicted.

    `jobs` maps the missing jobs' ids to their statuses, and omits ids that are no longer stored.
    """

    def __init__(self, group: str, jobs: Mapping[str, Status], count: int) -> None:
        super().__init__(group, jobs, count)
        self.group = group
        self.jobs = jobs
        self.count = count

    def __str__(self) -> str:
        return (
            f"the export of group {self.group!r} is missing {self.count:,} of its results, which "
            "expired or were evicted from Redis; resubmit the jobs with a longer retention"
        )


class JobFailed(RedraftError):
    """The job failed or was cancelled. `result` has its status and any error."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        error = self.result.error
        return f"{error.message} ({error.code})" if error else "the job was cancelled"


class SetupError(RedraftError):
    """A setting is invalid or the Redis server is unsupported, so a retry would fail too."""


class RedisUnavailable(RedraftError):
    """Redis is temporarily unavailable. Resubmitting the same job id is safe."""


class RedisFull(RedisUnavailable):
    """Redis has reached its memory limit."""


class JobError(Exception):
    """Raised inside a worker to fail the job with the error `code`."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code: ErrorCode = code

    def to_failure(self) -> Failure:
        return Failure(code=self.code, message=str(self))


class CheckFailedError(JobError):
    """Fails the job with a `failure` from `build_check_failure`. `breaches` are its violations."""

    def __init__(self, code: ErrorCode, failure: Failure) -> None:
        super().__init__(code, failure.message)
        self.breaches = failure.breaches
        self._failure = failure

    def to_failure(self) -> Failure:
        return self._failure


def build_unknown_name_error(
    field: str, name: str, defined_names: Iterable[str], hint: str
) -> InvalidRequest:
    """Return the error for a request whose `field` has a `name` that is not defined."""
    choices = ", ".join(sorted(defined_names)) or "none"
    return InvalidRequest(f"{field}: {name!r} is not defined (available: {choices}); {hint}")


def format_validation_error(error: ValidationError) -> str:
    """Describe the first five invalid fields in one line, without their private values."""
    messages = []
    for detail in error.errors(include_url=False, include_input=False)[:5]:
        # A part such as "<text>" is the tag of a union member, and not a field.
        field = ".".join(str(part)[:60] for part in detail["loc"] if not str(part).startswith("<"))
        if detail["type"] == "extra_forbidden":
            messages.append(f"unknown field {field!r}")
        else:
            message = detail["msg"].removeprefix("Value error, ")
            messages.append(f"{field}: {message}" if field else message)
    return "; ".join(messages)
