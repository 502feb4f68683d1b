"""Invariants of all entry formats: only entries change, and syntax errors have a line number."""

import pytest

from redraft.protocol.errors import JobError
from redraft.text.words import apply_edits
from tests.support.editing import FunctionModel, fix_typos, run_edit_job
from tests.support.entry_samples import ENTRY_SAMPLES, get_required_fields

FILE_VARIANTS = {
    "unchanged": lambda text: text,
    "bom": lambda text: f"\ufeff{text}",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip(),
    "blank lines": lambda text: f"\n{text}\n\n",
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("format", ENTRY_SAMPLES)
async def test_only_entries_change(format, variant):
    text, expected = (ENTRY_SAMPLES[format].replace("THE", word) for word in ("teh", "the"))
    # An edited msgstr is wrapped again.
    expected = expected.replace('""\n"all of the "\n"', '"all of the ')
    text, expected = map(FILE_VARIANTS[variant], (text, expected))
    result = await run_edit_job(
        text, format, fix_typos, changes=True, **get_required_fields(format)
    )

    assert (await run_edit_job(text, format, **get_required_fields(format))).text == text
    assert (result.text, result.unedited) == (expected, [])
    edits = [(change.start, change.end, change.after) for change in result.changes]
    assert apply_edits(text, edits) == expected
    assert all(change.place for change in result.changes)


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("json", '{\n"a": "b",\n}', "line 2: not valid JSON"),
        ("json", '{\n// note\n"a": "b"}', "line 2: not valid JSON"),
        ("json", '[\n"\\ud800"]', "line 2: a string has an unpaired surrogate"),
        ("json", "[" * 5000 + "]" * 5000, "line 1: the JSON is nested more than 100"),
        ("csv", 'id,title\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell has no valid closing"),
        ("csv", "id,title\n1,a, b\n", "line 2: the row has 3 cells, but the header has 2"),
        ("csv", "id;name\n1;a\n", "no column is named 'title'; the detected header has id, name"),
        ("po", 'msgid "a"\nmsgstr "b\n', "line 2: expected a comment"),
        ("po", 'msgid "a"\n\nmsgid "b"\nmsgstr ""\n', "line 3: expected msgstr"),
        ("po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "line 4: the last message"),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03 -> 4\nb\n",
            "line 6: after a blank line",
        ),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\na\n2\n00:00:03,000 -> 00:04\nb\n",
            "line 5: malformed timing line",
        ),
        ("vtt", "00:01.000 --> 00:02.000\na\n", "line 1: a WebVTT file must start"),
    ],
    ids=lambda value: value[:20],
)
async def test_malformed_text_reports_line_before_any_call(format, text, message):
    model = FunctionModel()
    with pytest.raises(JobError) as error:
        await run_edit_job(text, format, model, ["make it nicer"], **get_required_fields(format))

    assert (error.value.code, model.calls, model.questions) == ("invalid_request", [], [])
    assert message in str(error.value)
