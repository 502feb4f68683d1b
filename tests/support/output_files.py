"""Helpers for the tests of `redraft edit --out`."""

import json
import re
from dataclasses import dataclass


@dataclass
class OutputRun:
    """One run of `redraft edit --out`, with the resulting content of the output file."""

    stdout: str
    stderr: str
    output_bytes: bytes
    sent_texts: list[str]
    """The paragraphs or entries that the model received."""

    @property
    def output_text(self):
        return self.output_bytes.decode(errors="replace")

    @property
    def json_result(self):
        """The result that `--json` printed."""
        return json.loads(self.stdout)

    @property
    def conflict_texts(self):
        notices = self.json_result.get("unedited", ())
        return [notice["text"] for notice in notices if notice["check"] == "corrected"]


def write_source(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def get_sent_texts(calls):
    """Return the paragraphs in the passages of `calls`, without a batch's entry numbers."""
    return [re.sub(r"^\d+\. ", "", text) for call in calls for text in call.passage.split("\n\n")]


def replace_in_file(path, old_text, new_text):
    """Replace `old_text` with `new_text` in `path`, to simulate a manual correction."""
    assert old_text in path.read_text()
    path.write_text(path.read_text().replace(old_text, new_text))
