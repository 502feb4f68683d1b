"""Runs redraft commands as real processes, forked from a server that has preloaded their imports.

Imports take most of the CPU time of a short command. The tests of the docs' examples and of the
installed packages use new interpreters instead.
"""

import asyncio
import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
# redraft.cli is not preloaded, because importing it reads the environment and the terminal.
_CONTEXT.set_forkserver_preload(["__main__", __name__, "tests.support.preloaded"])


def _run_command(arguments, env, cwd, standard_streams):
    """In the child: install the streams, environment and directory, and run the CLI."""
    for descriptor, pipe_end in enumerate(standard_streams):
        os.dup2(pipe_end.fileno(), descriptor)
        pipe_end.close()
    sys.stdin = open(0, closefd=False)  # noqa: SIM115  # multiprocessing has closed stdin.
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["redraft", *arguments]
    from redraft.cli import main

    main()


class ForkedProcess:
    """A forked command, with the part of `asyncio.subprocess.Process` that the tests use."""

    @classmethod
    async def start(cls, *arguments, env, cwd):
        """Fork `redraft` with `arguments`, and return the process with all three streams piped."""
        self, loop = cls(), asyncio.get_running_loop()
        stdin_read, stdin_write = _CONTEXT.Pipe(duplex=False)
        stdout_read, stdout_write = _CONTEXT.Pipe(duplex=False)
        stderr_read, stderr_write = _CONTEXT.Pipe(duplex=False)
        child_ends = [stdin_read, stdout_write, stderr_write]
        self._process = _CONTEXT.Process(
            target=_run_command, args=(list(map(str, arguments)), env, cwd, child_ends)
        )
        await asyncio.to_thread(self._process.start)  # The first call waits for the preloading.
        for pipe_end in child_ends:
            pipe_end.close()
        self.pid = self._process.pid
        self.stdin = await _open_stream_writer(stdin_write)
        self.stdout = await _open_stream_reader(stdout_read)
        self.stderr = await _open_stream_reader(stderr_read)
        self._exit_event = asyncio.Event()
        loop.add_reader(self._process.sentinel, self._on_exit)
        return self

    def _on_exit(self):
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self._process.join()
        self._exit_event.set()

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, signal_number):
        os.kill(self.pid, signal_number)

    def kill(self):
        self._process.kill()

    def terminate(self):
        self._process.terminate()

    async def wait(self):
        await self._exit_event.wait()
        self.stdin.close()
        return self.returncode

    async def communicate(self, stdin=b""):
        if stdin:
            self.stdin.write(stdin)
        self.stdin.close()
        stdout, stderr, _ = await asyncio.gather(
            self.stdout.read(), self.stderr.read(), self.wait()
        )
        return stdout, stderr


def _convert_to_file(pipe_end, mode):
    """Close a multiprocessing connection, and return a file object for the same pipe."""
    with pipe_end:
        return os.fdopen(os.dup(pipe_end.fileno()), mode)


async def _open_stream_reader(pipe_end):
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), _convert_to_file(pipe_end, "rb")
    )
    return reader


async def _open_stream_writer(pipe_end):
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.connect_write_pipe(
        asyncio.streams.FlowControlMixin, _convert_to_file(pipe_end, "wb")
    )
    return asyncio.StreamWriter(transport, protocol, None, loop)
