"""An adapter that lets arq send redis-py pipelines over a shared `Connection`."""

from functools import partial
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from redraft.store.server.connection import Command, Connection

_KEYLESS_COMMANDS = ("INFO", "DBSIZE")


class SharedPipeline(Pipeline):
    """Runs as one transaction, adds the fleet's prefix to each key, and retries through outages.

    Each command may have at most one key. A command's error is returned as its reply.
    """

    def __init__(self, client: Redis, shared_connection: Connection) -> None:
        super().__init__(client.connection_pool, client.response_callbacks, True, None)
        self._shared_connection = shared_connection

    async def execute(self, raise_on_error: bool = False) -> list[Any]:
        """Run and clear the queued commands, and return their replies. Ignore `raise_on_error`."""
        command_stack, self.command_stack = self.command_stack, []
        commands = [self._add_key_prefix(*command) for command, _ in command_stack]
        run_transaction = partial(self._shared_connection.execute_transaction, commands)
        replies = await self._shared_connection.retry_until_available(run_transaction)
        for index, ((command_name, *_), options) in enumerate(command_stack):
            if parse_reply := self.response_callbacks.get(command_name):
                replies[index] = parse_reply(replies[index], **options)
        return replies

    def _add_key_prefix(self, command_name: Any, *arguments: Any) -> Command:
        if command_name in _KEYLESS_COMMANDS:
            return command_name, *arguments
        key, *other_arguments = arguments
        return command_name, self._shared_connection.keys.prefix + key, *other_arguments
