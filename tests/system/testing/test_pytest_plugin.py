"""`redraft.testing` as a pytest plugin, in a separate project."""

import re
import sys

from tests.support.processes import REPOSITORY_ROOT, run_process

FAILING_TEST_SOURCE = """
def test_model_raises(redraft_fleet):
    def check_passage(call):
        assert "dog" in call.passage, "no dog was sent"

    list(redraft_fleet(check_passage).client.fold("a cat", ["proofread"]).events())
"""


async def test_documented_test_ignores_the_environment_and_a_model_error_fails_its_test(
    tmp_path, model
):
    documented_source = re.search(
        r"(?s)```python\n(.*?)```", (REPOSITORY_ROOT / "docs/testing.md").read_text()
    )[1]
    (tmp_path / "test_manual.py").write_text(documented_source)
    (tmp_path / "test_raising.py").write_text(FAILING_TEST_SOURCE)
    (tmp_path / ".env").write_text("REDRAFT_MAX_TEXT_BYTES=1\nREDRAFT_PLUGINS=no:such")
    production_variables = {"OPENAI_BASE_URL": model.url, "REDRAFT_PREFIX": "live:"}
    result = await run_process(
        sys.executable, "-m", "pytest", "-q", "-rA", cwd=tmp_path, **production_variables
    )

    assert "PASSED test_manual.py" in result.stdout, result.stdout
    assert "ERROR test_manual.py" not in result.stdout
    assert (result.exit_code, "AssertionError: no dog was sent" in result.stdout) == (1, True)
    assert not model.calls
