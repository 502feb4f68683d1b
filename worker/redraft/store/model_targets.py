"""The last target of each model name, so that a job can find its model after a rename.

A *target* is the server and the provider's model to which a configured model name refers.
"""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic_core import from_json, to_json

from redraft.store.server.connection import Argument, Connection


class ModelTarget(NamedTuple):
    server_hash: str
    """A hash of the base URL, which may contain a secret."""
    provider_model: str


class ModelTargetStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._key = connection.keys.model_targets

    async def publish_targets(self, targets_by_name: Mapping[str, ModelTarget]) -> None:
        """Store or overwrite the target of each name. Other names keep their stored targets."""
        names_and_targets: list[Argument] = []
        for model_name, target in targets_by_name.items():
            names_and_targets += model_name, to_json(target)
        await self._connection.execute("HSET", self._key, *names_and_targets)

    async def read_target(self, model_name: str) -> ModelTarget | None:
        target_json = await self._connection.execute("HGET", self._key, model_name)
        return ModelTarget(*from_json(target_json)) if target_json else None
