"""Loads the optional public data sets that docs/development.md lists under "Test data"."""

import os
import re
from pathlib import Path

from tests.support.processes import REPOSITORY_ROOT

DATA_DIRECTORY = Path(os.environ.get("REDRAFT_TEST_DATA", REPOSITORY_ROOT.parent / "shared/data"))
MARKDOWN_PATHS = sorted(DATA_DIRECTORY.glob("markdown/*.md"))
MISSING_DATA_REASON = (
    "set REDRAFT_TEST_DATA to a directory with the public documents (see docs/development.md)"
)


def load_commonmark_examples():
    """Return the Markdown source of each example in the CommonMark spec."""
    spec = (DATA_DIRECTORY / "markdown/commonmark-spec.md").read_text()
    examples = re.findall(r"^`{32} example\n(.*?)^\.\n", spec, re.MULTILINE | re.DOTALL)
    return [example.replace("→", "\t") for example in examples]


def load_cweb_sentences():
    """Return the CWEB sentences as tuples of the source and its two annotators' corrections."""
    paths = (DATA_DIRECTORY / "cweb-dev" / f"{name}.txt" for name in ("source", "ann1", "ann2"))
    return list(zip(*(path.read_text().splitlines() for path in paths), strict=True))
