"""The Redis server of a private run, and the snapshot that persists its chat sessions.

A private run is one command with its own temporary Redis and worker.
"""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from redraft.fleet.local.redis_process import run_redis_server
from redraft.store.keys import Keys
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from redraft.store.server.snapshot import delete_keys_except, save_snapshot

_SNAPSHOT_FILE_NAME = "kept.rdb"
_TICKS_PER_SECOND = 200
"""Redis handles SIGTERM at its next tick, and the command waits for it to exit."""


@asynccontextmanager
async def run_private_redis(keys: Keys, session_directory: Path | None) -> AsyncIterator[str]:
    """Run Redis on a Unix socket in a temporary directory, and yield its URL.

    If `session_directory` is set, sessions are loaded from that directory and saved to it on exit.
    """
    if session_directory:
        session_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="redraft-") as temporary_directory:
        socket_path = f"{temporary_directory}/redis.sock"
        redis_url = f"unix://{socket_path}"
        data_directory = str(session_directory or temporary_directory)
        server = run_redis_server(
            *("--port", "0", "--unixsocket", socket_path),
            *("--dir", data_directory, "--dbfilename", _SNAPSHOT_FILE_NAME, "--save", ""),
            *("--hz", str(_TICKS_PER_SECOND)),
            temporary_directory=temporary_directory,
        )
        async with server, AsyncExitStack() as stack:
            if session_directory:
                connection = Connection(RedisServer(redis_url), keys)
                stack.push_async_callback(connection.close)
                stack.push_async_callback(_save_sessions, connection)
            yield redis_url


async def _save_sessions(connection: Connection) -> None:
    """Delete every key except the session keys, and write the snapshot.

    Any job in the snapshot would run at the next start.
    """
    keys = connection.keys
    await delete_keys_except(connection, (keys.session, keys.history, keys.key_expiries))
    await save_snapshot(connection)
