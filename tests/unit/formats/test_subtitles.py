"""Parsing and writing the cues of SRT and WebVTT."""

import pytest

from redraft.formats.registry import parse_entries
from tests.support.editing import FunctionModel, fix_typos, run_edit_job
from tests.support.entry_samples import ENTRY_SAMPLES, parse_entry_texts


def test_dos_end_of_file_character_is_ignored():
    assert list(parse_entry_texts("1\n0:01,0 --> 0:02,0\nHi\n\n\x1a", "srt").values()) == ["Hi"]


async def test_cues_are_sent_together_without_timestamps():
    model = FunctionModel(fix_typos)
    for format in ("srt", "vtt"):
        await run_edit_job(ENTRY_SAMPLES[format].replace("THE", "teh"), format, model)
    assert model.passages == ["<i>teh cat</i>\nsat\n\nOn teh mat.", "See teh {%t%}cat"]


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [
        ("one two\nthree", "eins zwei drei vier", "eins zwei\ndrei vier"),
        ("- Hi.\n- Bye.", "- Hallo, du da. - Ade.", "- Hallo, du da.\n- Ade."),
        ("one", "eins\n\nzwei --> drei", "eins zwei -> drei"),
        ("one", "", ""),
        ("<i>one</i>", "<i>A & B < C</i>", "<i>A &amp; B &lt; C</i>"),
    ],
)
def test_edited_cue_keeps_line_count_and_valid_syntax(old_text, new_text, expected):
    header = "WEBVTT\n\n00:01.000 --> 00:02.000\n"
    vtt_file = parse_entries(f"{header}{old_text}\n", "vtt", None)
    assert vtt_file.serialize({vtt_file.entries[0]: new_text}) == f"{header}{expected}\n"


def test_cues_without_blank_line_or_text_are_parsed():
    text = (
        "1\n0:00:01,0 --> 0:00:02,0\n7\n2\n0:00:03,0 --> 0:00:04,0\n\n3\n0:00:05,0 --> 0:00:06,0\nb"
    )
    assert parse_entry_texts(text, "srt") == {"cue 1 (0:00:01,0)": "7", "cue 3 (0:00:05,0)": "b"}
