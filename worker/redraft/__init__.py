"""LLM text editing as a background service."""

from importlib.util import find_spec

# These imports are lazy, so that the CLI loads only the modules that a command uses.
lazy from redraft.client.client import Client
lazy from redraft.client.handles import Group, Job
lazy from redraft.client.session import Session
lazy from redraft.client.sync import SyncClient
lazy from redraft.files.sources.word import EditedDocx
lazy from redraft.protocol.errors import (
    InvalidRequest,
    JobConflict,
    JobFailed,
    NotFound,
    RedisFull,
    RedisUnavailable,
    RedraftError,
    ResultsMissing,
    SetupError,
)
lazy from redraft.protocol.events import Event, Finished, Review, Revision
lazy from redraft.protocol.results import Notice, Result

__all__ = [
    "Client",
    "EditedDocx",
    "Event",
    "Finished",
    "Group",
    "InvalidRequest",
    "Job",
    "JobConflict",
    "JobFailed",
    "NotFound",
    "Notice",
    "RedisFull",
    "RedisUnavailable",
    "RedraftError",
    "Result",
    "ResultsMissing",
    "Review",
    "Revision",
    "Session",
    "SetupError",
    "SyncClient",
]
if find_spec("redraft.agent"):  # The redraft-client wheel omits apps and plugins.
    lazy from redraft.agent.app import App, Context
    lazy from redraft.plugins.plugin import Finding, JobContext, Plugin

    __all__ += ["App", "Context", "Finding", "JobContext", "Plugin"]
