"""The fork server ignores an `ImportError` in tests/support/preloaded.py, and only becomes slow."""

import sys

from tests.support.processes import REPOSITORY_ROOT, run_process


async def test_every_preloaded_module_exists():
    command = (sys.executable, "-c", "import tests.support.preloaded")
    result = await run_process(*command, cwd=REPOSITORY_ROOT)

    assert result.exit_code == 0, result.stderr
