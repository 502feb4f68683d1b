"""A group's export as JSON Lines, for the command line and the HTTP server."""

from collections.abc import Iterator

from pydantic_core import to_json

from redraft.protocol.errors import ResultsMissing
from redraft.protocol.field_types import replace_lone_surrogates


def format_missing_lines(error: ResultsMissing) -> Iterator[bytes]:
    """Yield the lines that end an incomplete export, without line breaks.

    Each missing job with a known id has a line. One last line counts any other missing jobs.
    """

    def format_line(job_id: str | None, message: str, **fields: object) -> bytes:
        failure = {"code": "expired", "message": message}
        line = {"job_id": job_id, "status": "missing", "text": None, "error": failure}
        return to_json(line | fields)

    for job_id, status in error.jobs.items():
        message = "the job's result has expired or was evicted from Redis"
        yield format_line(replace_lone_surrogates(job_id), message, job_status=status)
    if unidentified_job_count := error.count - len(error.jobs):
        message = f"the results and ids of {unidentified_job_count:,} more jobs have expired"
        yield format_line(None, message, count=unidentified_job_count)
