"""Runs the fenced blocks of the tutorial or of a recipe in order, in one directory.

A block that follows the words "save this as `NAME`" is a file. A `sh` block is run, and a `console`
block is skipped. A `text` block is expected output, in which each `<...>` matches anything.
"""

import asyncio
import os
import re
import signal
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redraft.config.config_file import read_config_file
from tests.support.processes import REPOSITORY_ROOT, build_environment

GUIDE_PATHS = [
    REPOSITORY_ROOT / "docs/tutorial.md",
    *sorted(REPOSITORY_ROOT.glob("docs/recipes/*.md")),
]
PATH_WITH_VENV = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


class FencedBlock(NamedTuple):
    language: str
    code: str
    file_name: str | None


def parse_fenced_blocks(markdown):
    for prose, language, code in re.findall(r"(?ms)(.*?)^```(\w+)\n(.*?)^```", markdown):
        last_paragraph = " ".join(prose.strip().rpartition("\n\n")[2].split())
        file_name_match = re.search(r"[Ss]ave this as `(.+?)`", last_paragraph)
        if language != "console":
            yield FencedBlock(language, code, file_name_match and file_name_match[1])


class ShellProcess:
    """A shell that leads its own process group, so that SIGINT reaches all of its commands."""

    def __init__(self, process):
        self._process = process
        self.output = ""

    async def _read_line(self):
        line = (await self._process.stdout.readline()).decode()
        self.output += line
        return line

    async def wait_for_output(self, text):
        while text not in self.output:
            assert await self._read_line(), f"the shell exited before {text!r}:\n{self.output}"

    async def wait_for_exit(self, expected_exit_code=0):
        """Wait for the shell and its background commands to exit, and return their output."""
        while await self._read_line():
            pass
        assert await self._process.wait() == expected_exit_code, self.output
        return self.output

    def send_sigint(self):
        os.killpg(self._process.pid, signal.SIGINT)

    async def close(self):
        if not self._process.stdout.at_eof():
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await self._process.communicate()


class GuideRunner:
    """Consumes the blocks of one guide. `replacements` substitutes its ports and URLs."""

    def __init__(self, guide_path, directory, replacements, environment):
        markdown = guide_path.read_text()
        if replacements:
            pattern = "|".join(map(re.escape, replacements))
            markdown = re.sub(pattern, lambda match: str(replacements[match[0]]), markdown)
        self.remaining_blocks = deque(parse_fenced_blocks(markdown))
        self.shell_preamble = ""
        """Commands that run at the start of every shell."""
        self._directory = directory
        self._environment = {"PATH": PATH_WITH_VENV, "PYTHONUNBUFFERED": 1} | environment
        self._shells = []

    def save_files(self):
        """Write the file blocks that precede the next command, and validate any TOML."""
        while self.remaining_blocks and self.remaining_blocks[0].file_name:
            block = self.remaining_blocks.popleft()
            path = self._directory / block.file_name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.code)
            if block.language == "toml":
                read_config_file(path)

    def pop_commands(self, expected_substring):
        """Return the code of the next `sh` block, which must contain `expected_substring`."""
        self.save_files()
        block = self.remaining_blocks.popleft()
        assert block.language == "sh" and expected_substring in block.code, block
        return block.code

    async def start_shell(self, commands):
        process = await asyncio.create_subprocess_exec(
            *("bash", "-eo", "pipefail", "-c", self.shell_preamble + commands),
            cwd=self._directory,
            env=build_environment(**self._environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._shells.append(shell := ShellProcess(process))
        return shell

    async def start_block(self, expected_substring, ready_output=""):
        """Start the next `sh` block, and return its shell once `ready_output` is printed."""
        shell = await self.start_shell(self.pop_commands(expected_substring))
        await shell.wait_for_output(ready_output)
        return shell

    async def run_block(self, expected_substring, expected_exit_code=0):
        """Run the next `sh` block to completion, and return its output."""
        shell = await self.start_block(expected_substring)
        return await shell.wait_for_exit(expected_exit_code)

    def assert_documented_output(self, output):
        """Assert that the next block is a `text` block that matches `output`."""
        block = self.remaining_blocks.popleft()
        pattern = ".+".join(map(re.escape, re.split(r"<.+?>", block.code.strip())))
        assert block.language == "text", block
        assert re.fullmatch(pattern, output.strip()), output

    async def close(self):
        for shell in reversed(self._shells):
            await shell.close()
