"""Looks up the pipelines and webhooks that the fleet's workers define.

The fleet is all workers that share one Redis server and key prefix. A pipeline is a named set of
default request fields, which each worker publishes to Redis when it starts.
"""

from typing import Any

from pydantic_core import from_json

from redraft.protocol.pipelines import build_undefined_error
from redraft.store.store import Store


async def check_defined(store: Store, field: str, name: str) -> bool:
    """Return True if a live worker defines `name`. `field` is "pipeline" or "webhook".

    Return False if no worker is live, in which case `name` cannot be checked. Raises InvalidRequest
    if workers are live and none defines `name`.
    """
    workers = (await store.reports.read_fleet_report()).workers
    if not workers:
        return False
    defined_names = set().union(*(getattr(worker, f"{field}s") for worker in workers))
    if name not in defined_names:
        raise build_undefined_error(field, name, defined_names)
    return True


async def list_pipelines(store: Store) -> dict[str, dict[str, Any]]:
    """Return the fields of the live workers' pipelines, by name.

    If no worker is live, return the pipelines of the most recently started worker.
    """
    workers = (await store.reports.read_fleet_report()).workers
    versions = published_versions = await store.pipelines.read_published_versions()
    if workers:
        versions = {}
        for worker in workers:
            for name, version in worker.pipelines.items():
                # Workers differ during a deploy. The version that was published last is preferred.
                if name not in versions or versions[name] != published_versions.get(name):
                    versions[name] = version
    fields_by_name = {}
    for name, version in sorted(versions.items()):
        if pipeline := await store.pipelines.read_pipeline(version):
            fields_by_name[name] = from_json(pipeline.json)
    return fields_by_name
