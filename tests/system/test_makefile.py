"""Runs the Makefile's recipes with stub tools, in a directory whose path has a space."""

import re
import shutil

from tests.support.processes import REPOSITORY_ROOT, run_process

# Logs its arguments. Called as `python -m venv`, it creates an environment of copies of itself.
STUB_TOOL_SCRIPT = """#!/bin/sh
echo "${0##*/} $*" >> calls
if [ "$2" = venv ]; then
  mkdir -p .venv/bin
  for tool in python pip uv ruff mypy lint-imports pytest; do cp "$0" .venv/bin/$tool; done
fi
"""


async def test_every_target_finds_its_tools(tmp_path):
    directory = tmp_path / "my projects"
    (directory / "deploy").mkdir(parents=True)
    for name in ("Makefile", "pyproject.toml", "requirements.txt", "requirements-dev.txt"):
        shutil.copy(REPOSITORY_ROOT / name, directory)
    for name in ("python3", "deploy/install.sh"):
        (directory / name).write_text(STUB_TOOL_SCRIPT)
        (directory / name).chmod(0o755)
    targets = re.search(r"(?m)^\.PHONY: (.*)", (directory / "Makefile").read_text())[1].split()

    output = await run_process("make", "PYTHON=./python3", *targets, cwd=directory, MAKEFLAGS="")

    assert output.exit_code == 0, output.stderr
    calls = (directory / "calls").read_text()
    for call in ("pip install", "ruff check", "pytest", "python -m bench", "uv pip compile"):
        assert call in calls
