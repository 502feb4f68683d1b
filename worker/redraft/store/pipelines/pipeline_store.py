"""Publishing and reading pipelines.

Each version is stored once and never deleted, because a job may wait for any length of time.

A *pipeline* is a named set of default request fields that workers define. A job is *admitted* under
the published version of its pipeline, which determines its scheduling fields.
"""

from collections.abc import Mapping

from pydantic_core import from_json

from redraft.protocol.pipelines import Pipeline
from redraft.store.pipelines import scripts
from redraft.store.server.connection import Connection, pairs_to_dict


class PipelineStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = connection.keys

    async def publish_pipelines(self, pipelines_by_name: Mapping[str, Pipeline]) -> None:
        """Store `pipelines_by_name` as the versions under which new jobs are admitted."""
        await scripts.publish_pipelines(self._connection, pipelines_by_name=pipelines_by_name)

    async def sync_pipelines(self) -> None:
        """Publish only versions that live workers have, and readmit the jobs that awaited them.

        Those are the unstarted jobs that were submitted before their pipeline was published.
        Nothing changes if no worker is live.
        """
        while await scripts.sync_pipelines(self._connection):
            pass

    async def read_published_versions(self) -> dict[str, str]:
        """Return the published version of each pipeline, by name."""
        reply = await self._connection.execute("HGETALL", self._keys.pipelines)
        return {
            name: from_json(admission_json)["version"]
            for name, admission_json in pairs_to_dict(reply).items()
        }

    async def read_pipeline(self, version: str) -> Pipeline | None:
        pipeline_json = await self._connection.execute(
            "HGET", self._keys.pipeline_versions, version
        )
        return Pipeline.from_json(pipeline_json) if pipeline_json else None
