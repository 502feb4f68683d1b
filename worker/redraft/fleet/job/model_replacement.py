"""Chooses successors for the models of a job in progress, after a deploy has removed them.

A model's target is a hash of its server's URL and the provider's name for the model. Redis retains
the targets of removed models. The envelope is the job as it was submitted, and a pipeline is a
named set of request fields in redraft.toml.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import BaseModel

from redraft.fleet.definitions import Definitions
from redraft.protocol.envelope import Envelope
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.requests import Request
from redraft.store.store import Store


async def replace_missing_models(
    request: Request, envelope: Envelope, definitions: Definitions, store: Store
) -> Request:
    """Return `request` with a successor in place of each missing model, where possible.

    In order of preference, a successor is the same model under another name, the model that the
    job's pipeline now has in that field, or another model on the same server. A job moves to
    another server only if its pipeline now names a model on that server.
    """
    targets, replacements = definitions.model_targets, dict[str, str]()
    pipeline_models = _get_pipeline_models(envelope, definitions)
    for field, name in request.get_model_references().items():
        if not name or name in targets or name in replacements:
            continue
        read_target = partial(store.model_targets.read_target, name)
        old_target = await store.connection.retry_until_available(read_target)
        old_server_hash = old_target.server_hash if old_target else None
        candidates = [
            *(new_name for new_name, target in targets.items() if target == old_target),
            pipeline_models.get(field),
            *(
                new_name
                for new_name, target in targets.items()
                if target.server_hash == old_server_hash
            ),
        ]
        if successor := next((new_name for new_name in candidates if new_name in targets), None):
            replacements[name] = successor
    return _replace_model_names(request, replacements)


def _get_pipeline_models(envelope: Envelope, definitions: Definitions) -> dict[str, str]:
    """Return the model name that each request field would have if the job were submitted now.

    The result is empty unless the job names a pipeline of this worker that accepts the request.
    """
    if pipeline := definitions.pipelines.get(str(envelope.k.get("pipeline"))):
        with suppress(InvalidRequest):
            request = pipeline.resolve_request(envelope)
            default_model = request.model or definitions.models.default_model
            names_by_field = {"model": request.model} | request.get_model_references()
            return {field: name or default_model for field, name in names_by_field.items()}
    return {}


def _replace_model_names[T: BaseModel](options: T, replacements: Mapping[str, str]) -> T:
    """Return a copy of a request, step or stage, with its model names mapped by `replacements`."""
    updates: dict[str, Any] = {}
    for field, value in options:
        if field in ("model", "review_model") and value in replacements:
            updates[field] = replacements[value]
        elif field == "refine" and value:
            updates[field] = _replace_model_names(value, replacements)
        elif field == "steps":
            updates[field] = [
                step if isinstance(step, str) else _replace_model_names(step, replacements)
                for step in value
            ]
    return options.model_copy(update=updates)
