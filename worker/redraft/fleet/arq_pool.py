"""Adapts the `Connection` that a worker's jobs share to the Redis client that arq expects."""

from typing import Any

from arq import ArqRedis

from redraft.store.server.connection import Connection
from redraft.store.server.shared_pipeline import SharedPipeline


class SharedConnectionPool(ArqRedis):
    """Replaces arq's own client, which has no key prefix and stops the worker if Redis restarts."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._shared_connection = connection

    def pipeline(self, transaction: bool = True, shard_hint: str | None = None) -> SharedPipeline:
        return SharedPipeline(self, self._shared_connection)

    async def execute_command(self, *command: Any, **options: Any) -> Any:
        pipeline = self.pipeline()
        pipeline.execute_command(*command, **options)
        return (await pipeline.execute())[0]
