"""Runs every `python`, `sh` and `json` example of the README and the reference pages."""

import json
import re
import sys

import pytest

from redraft.protocol.results import Result
from tests.support.docs import DOC_PAGES
from tests.support.guides import GUIDE_PATHS, PATH_WITH_VENV
from tests.support.processes import run_process

# Set-up commands, which cannot run inside a test, are in `console` fences.
EXAMPLES = [
    pytest.param(language, code, id=f"{path.stem}-{index}")
    for path, text in DOC_PAGES.items()
    if path not in GUIDE_PATHS  # Their blocks depend on each other, so test_guides.py runs them.
    for index, (language, code) in enumerate(
        re.findall(r"(?ms)^```(python|sh|json)\n(.*?)^```", text)
    )
]
INTERPRETERS = {"python": (sys.executable, "-c"), "sh": ("bash", "-eo", "pipefail", "-c")}


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
async def test_example_succeeds(
    worker, client, start_web_server, environment_variables, tmp_path, language, code
):
    if language == "json":
        fields = json.loads(code)
        is_result = "status" in fields
        result = Result(**fields) if is_result else await (await client.submit(fields)).result()
        assert result.status == "done"
        return
    if "localhost:8000" in code:
        server = await start_web_server()
        code = code.replace("localhost:8000", server.url).replace("curl ", "curl --fail ")
    output = await run_process(
        *INTERPRETERS[language], code, cwd=tmp_path, PATH=PATH_WITH_VENV, **environment_variables
    )

    assert output.exit_code == 0, output.stderr
