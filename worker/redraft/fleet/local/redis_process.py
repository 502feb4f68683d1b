"""Runs a Redis server as a child process that terminates when its parent exits."""

import asyncio
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redraft.protocol.errors import SetupError

# This shell stops Redis when its stdin closes, which happens even if the parent is killed. It
# ignores a SIGTERM sent to the whole service, so that it can still remove the directory.
_SUPERVISOR_SCRIPT = """
temporary_directory=$1; shift; exec 3<&0
"$@" & redis=$!
trap '' HUP TERM PIPE
{ read -r _ <&3; kill $redis; } >/dev/null 2>&1 &
wait $redis
[ -z "$temporary_directory" ] || rm -rf -- "$temporary_directory"
"""


@asynccontextmanager
async def run_redis_server(*options: str, temporary_directory: str = "") -> AsyncIterator[None]:
    """Run `redis-server` with the command-line `options` until the block exits.

    `temporary_directory` is removed when the server exits, even if this process was killed.
    """
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise SetupError(
            "redis-server is not on PATH; install Redis with `apt install redis-server` or "
            "`brew install redis`"
        )
    command = ["sh", "-c", _SUPERVISOR_SCRIPT, "sh", temporary_directory, program, *options]
    # In a new session, Redis does not receive Ctrl-C, so it runs until the worker has drained.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        text=True,
    ) as process:
        assert process.stdout
        output_lines = []
        for line in process.stdout:
            if "ready to accept connections" in line.lower():
                break
            output_lines.append(line)
        else:
            raise SetupError(f"{program} did not start: {' '.join(output_lines[-2:])}")
        # Redis would block once the pipe is full, so its output must be read.
        output_reader = asyncio.create_task(asyncio.to_thread(process.stdout.read))
        try:
            yield
        finally:
            assert process.stdin
            process.stdin.close()
            await output_reader
