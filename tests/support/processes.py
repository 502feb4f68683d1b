"""Starts real Redis servers and redraft processes, and captures their output."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from tests.support.forking import ForkedProcess

REDIS_SERVER_PROGRAM = os.environ.get("TEST_REDIS_SERVER", "redis-server")
REDRAFT_COMMAND = (sys.executable, "-m", "redraft")
FORKED_COMMAND = (sentinel("redraft"),)
"""A substitute for REDRAFT_COMMAND that skips the imports (see forking.py). Not for benchmarks."""
SETTING_PREFIXES = ("REDRAFT_", "OPENAI_", "REDIS_URL", "PORT", "FORCE_COLOR", "NO_COLOR")
REPOSITORY_ROOT = Path(__file__).parents[2]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisProcess:
    """A Redis process on a free loopback port. `{port}` in `options` is replaced by that port.

    `leading_arguments`, such as a config file, precede all options. `start` returns once the
    output contains `ready_message`, whose default matches the capitalization of every version.
    """

    def __init__(
        self, directory, *options, ready_message="eady to accept connections", leading_arguments=()
    ):
        self.port = find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        Path(directory).mkdir(parents=True, exist_ok=True)
        self._ready_message = ready_message
        self._command = [
            REDIS_SERVER_PROGRAM,
            *leading_arguments,
            *("--port", self.port, "--bind", "127.0.0.1", "--dir", directory, "--save", ""),
        ]
        self._command += [str(option).format(port=self.port) for option in options]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(map(str, self._command), stdout=subprocess.PIPE, text=True)
        output = ""
        while self._ready_message not in output:
            line = self.process.stdout.readline()
            assert line, f"Redis did not start: {output}"
            output += line
        threading.Thread(target=self.process.stdout.read, daemon=True).start()

    def kill(self):
        self.process.kill()
        self.process.wait()


def build_environment(**variables):
    """Return this process's environment without the developer's settings, plus `variables`."""
    inherited_variables = {
        name: value for name, value in os.environ.items() if not name.startswith(SETTING_PREFIXES)
    }
    return inherited_variables | {name: str(value) for name, value in variables.items()}


async def start_process(*command, env, cwd, pipes=("stdin", "stdout", "stderr")):
    """Start `command` with the streams in `pipes` piped. A forked command pipes all three."""
    if command[:1] == FORKED_COMMAND:
        return await ForkedProcess.start(*command[1:], env=env, cwd=cwd or Path.cwd())
    pipe_options = dict.fromkeys(pipes, subprocess.PIPE)
    return await asyncio.create_subprocess_exec(
        *map(str, command), env=env, cwd=cwd, **pipe_options
    )


class ServiceProcess:
    """A long-running command that writes a JSON log to stderr, whose events a test can await."""

    def __init__(self, process):
        self.process = process
        self.log_lines = []
        self._log_update_event = asyncio.Event()
        self._log_reader = asyncio.create_task(self._read_log())

    @classmethod
    async def start(cls, *command, ready_event, cwd=None, **variables):
        """Start `command`, and return once it has logged `ready_event`."""
        env, cwd = build_environment(**variables), cwd or REPOSITORY_ROOT / "tests"
        process = await start_process(*command, env=env, cwd=cwd, pipes=["stderr"])
        service = cls(process)
        try:
            await service.wait_for_log(ready_event)
        except BaseException:
            await service.kill()
            raise
        return service

    async def _read_log(self):
        async for line in self.process.stderr:
            self.log_lines.append(line.decode())
            self._log_update_event.set()
        self._log_update_event.set()

    async def wait_for_log(self, event):
        """Wait for the first log line of `event`, and return it as a dictionary."""
        checked_line_count = 0
        while True:
            for line in self.log_lines[checked_line_count:]:
                if f'"event":"{event}"' in line:
                    return json.loads(line)
            checked_line_count = len(self.log_lines)
            assert not self._log_reader.done(), f"exited before {event}: {''.join(self.log_lines)}"
            self._log_update_event.clear()
            await self._log_update_event.wait()

    def send_signal(self, signal_number):
        self.process.send_signal(signal_number)

    async def stop(self, signal_number=signal.SIGTERM):
        """Send `signal_number` if the process is running, and return its exit code."""
        if self.process.returncode is None:
            self.send_signal(signal_number)
        await self._log_reader
        return await self.process.wait()

    async def kill(self):
        await self.stop(signal.SIGKILL)


async def fork_worker(*arguments, **variables):
    """Start `redraft worker`, and return its `ServiceProcess` once it is ready."""
    return await ServiceProcess.start(
        *FORKED_COMMAND, "worker", *arguments, ready_event="worker.started", **variables
    )


@dataclass
class CommandResult:
    exit_code: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self):
        return self.stdout_bytes.decode()

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.stdout_bytes.splitlines()]


async def run_process(*command, stdin=b"", cwd=None, **variables):
    """Run `command` with the environment `variables`, and return its `CommandResult`."""
    process = await start_process(*command, env=build_environment(**variables), cwd=cwd)
    try:
        stdout, stderr = await process.communicate(
            stdin.encode() if isinstance(stdin, str) else stdin
        )
    finally:
        if process.returncode is None:
            process.kill()
    return CommandResult(process.returncode, stdout, stderr.decode())
