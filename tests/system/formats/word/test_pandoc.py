"""pandoc, an independent implementation, reads the tracked changes as intended."""

import re
import shutil
import subprocess
from itertools import islice

import pytest

from redraft.formats.word.file import WordFile
from tests.support.word_samples import ALL_DOCX_PARAMS

pytestmark = pytest.mark.skipif(not shutil.which("pandoc"), reason="pandoc is not installed")


def run_pandoc(content, *arguments):
    command = ["pandoc", "--wrap=none", *arguments]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout


@pytest.mark.parametrize("content", ALL_DOCX_PARAMS)
def test_rejecting_restores_original_and_accepting_equals_clean_copy(content):
    def convert_docx(version, action):
        # pandoc does not merge the emphasis of an insertion with that of adjacent runs.
        format = "plain" if action == "accept" else "markdown"
        return run_pandoc(version, "-fdocx", f"-t{format}", f"--track-changes={action}").decode()

    word_file = WordFile(content)
    texts = islice(word_file.texts.items(), 30)  # pandoc is slow on thousands of changes.
    edits = {location: re.sub(r"\b[a-z]{4}\b", "NEW", f"So {text}") for location, text in texts}
    tracked_docx, clean_docx = (
        word_file.apply_edits(edits, clean=is_clean)[0] for is_clean in (False, True)
    )

    assert convert_docx(tracked_docx, "reject") == convert_docx(content, "reject")
    assert (accepted_text := convert_docx(tracked_docx, "accept")) == convert_docx(
        clean_docx, "accept"
    )
    assert "So " in accepted_text


def test_file_written_by_pandoc_can_be_edited():
    source = "# Titel\n\nA *smal* `ls` [lnik](http://a.b).[^1]\n\n```\ncode\n```\n\n[^1]: Notte."
    word_file = WordFile(run_pandoc(source.encode(), "-tdocx", "-o-"))
    edits = {
        "paragraph 1": "Title",
        "paragraph 2": "A <g1>small</g1> {%2%} <a3>link</a3>.",
        "footnote 1": "Note.",
    }

    assert list(word_file.texts) == list(edits)
    assert run_pandoc(word_file.apply_edits(edits)[0], "-fdocx", "-tmarkdown").decode().split() == (
        "# Title A *small* `ls` [link](http://a.b).[^1] code [^1]: Note.".split()
    )
