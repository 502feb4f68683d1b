"""Preloads modules and validators in the fork server, so that forked commands start faster."""

import gc
from importlib import import_module
from typing import get_args

from redraft.config.settings import WorkerSettings
from redraft.protocol.envelope import Envelope
from redraft.protocol.events import Event
from redraft.protocol.reports import FleetReport
from redraft.protocol.requests import REQUEST_CLASSES
from redraft.protocol.results import Result
from redraft.runtime.imports import import_openai_client

MODULE_NAMES = (
    "genai_prices.data",
    "redraft.editing.entries.entry_editor",
    "redraft.fleet.health",
    "redraft.formats.entry_changes",
    "redraft.formats.word.file",
    "redraft.web.server",
    "rich.progress",
    "tests.support.processes",
    "typer",
    "typer._adapters",
    "uvloop",
)
MODEL_CLASSES = (
    Envelope,
    FleetReport,
    Result,
    WorkerSettings,
    *REQUEST_CLASSES.values(),
    *get_args(Event),
)

import_openai_client()
for module_name in MODULE_NAMES:
    import_module(module_name)
for model_class in MODEL_CLASSES:
    model_class.model_rebuild()  # Otherwise each process builds the validator on first use.
gc.freeze()
