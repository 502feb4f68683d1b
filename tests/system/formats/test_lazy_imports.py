"""The registry must import no parser, because the CLI and redraft-client import it on startup."""

import subprocess
import sys

LIST_MODULES_SCRIPT = "import sys, redraft.formats.registry; print(*sys.modules)"


def test_registry_imports_no_parser_and_no_pydantic():
    command = [sys.executable, "-c", LIST_MODULES_SCRIPT]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    format_modules = [name for name in modules if name.startswith("redraft.formats.")]
    assert format_modules == ["redraft.formats.registry"]
    assert "pydantic" not in modules
