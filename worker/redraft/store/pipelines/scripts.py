"""Typed calls to this package's Lua scripts."""

from collections.abc import Mapping

from redraft.protocol.pipelines import Pipeline
from redraft.store.server.connection import Argument, Connection


async def publish_pipelines(
    connection: Connection, *, pipelines_by_name: Mapping[str, Pipeline]
) -> None:
    """Store each pipeline, and make it the version that new jobs with its name use."""
    arguments: list[Argument] = []
    for name, pipeline in pipelines_by_name.items():
        arguments += name, pipeline.version, pipeline.admission_json, pipeline.json
    await connection.run_script("pipelines/publish_pipelines", *arguments)


async def sync_pipelines(connection: Connection) -> bool:
    """Run one batch of `PipelineStore.sync_pipelines`. Return whether another batch is needed.

    It limits the published pipelines to the versions that live workers have, and requeues the
    unstarted jobs that were submitted before their pipeline was published.
    """
    return bool(await connection.run_script("pipelines/sync_pipelines"))
