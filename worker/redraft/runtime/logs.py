"""Configures the process log, which excludes user text: JSON lines, or text on a terminal."""

import logging
import sys
import traceback
from pathlib import Path
from typing import Any

import structlog
from pydantic_core import to_json
from structlog.typing import EventDict, Processor


def configure_logs(level: str) -> None:
    """Send structlog's and the standard library's records to stderr, in the same format."""
    shared_processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _strip_exception_message,
    ]
    renderer: Processor = structlog.processors.JSONRenderer(_serialize_event)
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer()
    structlog.configure(
        processors=[*shared_processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer,
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *shared_processors],
        )
    )
    # Below WARNING, HTTP libraries log URLs and bodies, and arq logs two lines per job.
    library_level = max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()])
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.getLogger("arq").setLevel(logging.INFO if level == "debug" else library_level)
    # A malformed job is the producer's error, and the `job.finished` event already reports it.
    logging.getLogger("arq.worker").addFilter(lambda record: "deserializing" not in record.msg)


def _serialize_event(event: EventDict, **_options: Any) -> str:
    return to_json(event, fallback=repr).decode()


def _strip_exception_message(_logger: Any, _method_name: str, event: EventDict) -> EventDict:
    """Replace `exc_info` with the exception's type and stack. The message may quote user text."""
    if exc_info := event.pop("exc_info", None):
        error = exc_info[1] if isinstance(exc_info, tuple) else sys.exception()
        frames = traceback.extract_tb(error.__traceback__) if error else []
        event["exception"] = type(error).__name__
        event["stack"] = [
            f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames
        ]
    return event


def format_job_id(job_id: str) -> str:
    """Escape `job_id` for the log if necessary. A producer on plain Redis can send any bytes."""
    return job_id if job_id.isprintable() else ascii(job_id)
