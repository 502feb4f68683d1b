"""The service in examples/cms. The browser tests cover its page."""

import subprocess
import sys

from tests.support.processes import REPOSITORY_ROOT


def test_cms_example_passes_its_test_suite():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    result = subprocess.run(
        command, cwd=REPOSITORY_ROOT / "examples/cms", capture_output=True, text=True
    )

    assert result.returncode == 0, result.stdout + result.stderr
