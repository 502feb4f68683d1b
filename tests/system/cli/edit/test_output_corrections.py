"""`--out` never overwrites a correction, and never writes source text as a translation."""

import json
import re

import pytest

from tests.support.editing import create_paragraph_responder
from tests.support.output_files import OutputRun, get_sent_texts, replace_in_file, write_source
from tests.support.processes import REPOSITORY_ROOT
from tests.support.scripted_model import build_question_reply
from tests.support.word import build_plain_docx, render_redline

EDITS = {
    "Setup": "Einrichtung",
    "Open the door.": "Öffne die Tür.",
    "Open the window.": "Öffne das Fenster.",
    "Close the box.": "Schließe die Kiste.",
    "Close the big box.": "Schließe die große Kiste.",
    "Have a nice day.": "Schönen Tag noch.",
    "Feed teh cat.": "Feed the cat.",
    "Walk teh dog.": "Walk the dog.",
    "Walk teh big dog.": "Walk the big dog.",
    "Ask Ida Novak today.": "Ask [NAME] today.",
}
RENDERERS = {
    "md": lambda texts: "\n\n".join(texts) + "\n",
    "html": lambda texts: "".join(f"<p>{text}</p>\n" for text in texts),
    "json": lambda texts: json.dumps(dict(zip("abc", texts, strict=False)), ensure_ascii=False),
    "csv": lambda texts: (
        "id,text\n" + "".join(f"{index},{text}\n" for index, text in enumerate(texts))
    ),
    "srt": lambda texts: "\n".join(
        f"{number}\n00:0{number}:00,000 --> 00:0{number}:01,000\n{text}\n"
        for number, text in enumerate(texts, 1)
    ),
    "po": lambda texts: "\n".join(
        f'msgid "m{index}"\nmsgstr "{text}"\n' for index, text in enumerate(texts)
    ),
}


@pytest.fixture
async def edit_file(run_cli, start_worker, tmp_path, model):
    """Write `source` to in.SUFFIX, and edit the file with `--out out.SUFFIX`."""
    await start_worker()

    def build_reply(call):
        if call.kind == "question":
            return build_question_reply(call, "translates")
        return create_paragraph_responder(EDITS)(call.passage)

    async def run_edit(suffix, source, *options, step="translate:de", expected_exit_code=0):
        model.calls.clear()
        write_source(tmp_path / f"in.{suffix}", source)
        fields = ("--field", "text") if suffix == "csv" else ()
        paths = (f"in.{suffix}", "--out", f"out.{suffix}")
        result = await run_cli("edit", "--fleet", "--json", "-s", step, *paths, *fields, *options)
        assert result.exit_code == expected_exit_code, result.stderr
        assert len(result.json_lines) == 1
        output_bytes = (tmp_path / f"out.{suffix}").read_bytes()
        sent_texts = get_sent_texts(model.get_calls("edit"))
        return OutputRun(result.stdout, result.stderr, output_bytes, sent_texts)

    model.script = build_reply
    return run_edit


@pytest.mark.parametrize("step", ["Übersetze ins Deutsche", "translate to de-DE"])
async def test_free_text_translation_step_keeps_corrections(edit_file, tmp_path, step):
    render_file = RENDERERS["md"]
    await edit_file("md", render_file(["Open the door.", "Close the box."]), step=step)
    replace_in_file(tmp_path / "out.md", "die Tür", "das Tor")
    second_run = await edit_file(
        "md", render_file(["Open the door.", "Close the big box."]), step=step
    )

    assert second_run.output_text == render_file(["Öffne das Tor.", "Schließe die große Kiste."])
    assert (second_run.sent_texts, second_run.conflict_texts) == (["Close the big box."], [])


@pytest.mark.parametrize("suffix", RENDERERS)
async def test_proofreading_keeps_a_correction_and_updates_other_entries(
    edit_file, tmp_path, suffix
):
    render_file = RENDERERS[suffix]
    await edit_file(suffix, render_file(["Feed teh cat.", "Walk teh dog."]), step="proofread")
    replace_in_file(tmp_path / f"out.{suffix}", "the cat", "our cat")
    second_run = await edit_file(
        suffix, render_file(["Feed teh cat.", "Walk teh big dog."]), step="proofread"
    )

    assert (second_run.output_text, second_run.conflict_texts) == (
        render_file(["Feed our cat.", "Walk the big dog."]),
        [],
    )


async def test_reverting_every_edit_is_a_correction(edit_file, tmp_path):
    await edit_file("md", "Feed teh cat.", step="proofread")
    (tmp_path / "out.md").write_text("Feed teh cat.")
    assert (await edit_file("md", "Feed teh cat.", step="proofread")).output_text == "Feed teh cat."


@pytest.mark.parametrize("suffix", ["md", "csv"])
async def test_a_merge_keeps_line_endings_and_blank_lines(edit_file, tmp_path, suffix):
    source = RENDERERS[suffix](["Feed teh cat.", "It is late.", "Walk teh dog."]) + "  \n"
    source = source.replace("late.\n", "late.\r\n")
    await edit_file(suffix, source, step="proofread")
    output_path = tmp_path / f"out.{suffix}"
    output_path.write_bytes(
        corrected_bytes := output_path.read_bytes().replace(b"the cat", b"our cat")
    )
    await edit_file(suffix, source.replace("dog", "big dog"), step="proofread")

    assert output_path.read_bytes() == corrected_bytes.replace(b"dog", b"big dog")


async def test_json_id_saved_as_a_float_matches_the_integer_id(edit_file, tmp_path):
    await edit_file("json", '[{"id": 1, "text": "Open the door."}]')
    (tmp_path / "out.json").write_text('[{"id": 1.0, "text": "Tor auf."}]')
    run = await edit_file("json", '[{"id": 1, "text": "Open the door."}, "Setup"]')
    assert json.loads(run.output_text) == [{"id": 1, "text": "Tor auf."}, "Einrichtung"]


@pytest.mark.parametrize("suffix", ["md", "json", "csv"])
async def test_an_empty_source_produces_an_empty_output(edit_file, suffix):
    assert (await edit_file(suffix, "", step="proofread")).output_text == ""


async def test_uncorrected_csv_output_is_replaced_when_a_field_is_added(edit_file):
    await edit_file("csv", "text\nFeed teh cat.\n", step="proofread")
    source = "text,note\nFeed teh cat.,Walk teh dog.\n"
    run = await edit_file("csv", source, "--field", "note", step="proofread")
    assert run.output_text == source.replace("teh", "the")


async def test_moving_a_paragraph_is_a_correction(edit_file, tmp_path):
    render_file = RENDERERS["md"]
    await edit_file("md", render_file(["Open the door.", "Close the box.", "Have a nice day."]))
    moved_texts = ["Schönen Tag noch.", "Öffne die Tür.", "Schließe die Kiste."]
    (tmp_path / "out.md").write_text(render_file(moved_texts))
    second_run = await edit_file(
        "md", render_file(["Open the door.", "Close the big box.", "Have a nice day."])
    )

    assert second_run.output_text == render_file([*moved_texts[:2], "Schließe die große Kiste."])


async def test_the_layout_of_json_is_a_correction(edit_file, tmp_path):
    await edit_file("json", '{"b": "Open the door.", "a": "Close the box."}')
    expected_output = {"a": "Schließe die Kiste.", "b": "Öffne die Tür."}
    (tmp_path / "out.json").write_text(
        json.dumps(expected_output, indent=4, ensure_ascii=False) + "\n"
    )
    second_run = await edit_file(
        "json", '{"b": "Open the door.", "a": "Close the box.", "c": "Setup"}'
    )

    expected_output["c"] = "Einrichtung"
    assert (
        second_run.output_text == json.dumps(expected_output, indent=4, ensure_ascii=False) + "\n"
    )


@pytest.mark.parametrize("is_first_run", [True, False])
async def test_output_modified_during_the_run_is_not_overwritten(
    edit_file, tmp_path, model, is_first_run
):
    if not is_first_run:
        await edit_file("md", "Feed teh cat.", step="proofread")

    def save_output(call):
        (tmp_path / "out.md").write_text("Concurrent write.")
        return call.passage

    model.script = save_output
    run = await edit_file("md", "Walk teh dog.", step="proofread", expected_exit_code=2)

    assert run.output_text == "Concurrent write."
    assert "was modified during the run" in run.stderr


@pytest.mark.parametrize("suffix", ["md", "json"])
async def test_an_output_without_a_record_is_overwritten_only_if_it_equals_the_generated_text(
    edit_file, tmp_path, suffix
):
    render_file, output_path = RENDERERS[suffix], tmp_path / f"out.{suffix}"
    output_path.write_text(render_file(["Feed our cat."]))
    rejected_run = await edit_file(
        suffix, render_file(["Feed teh cat."]), step="proofread", expected_exit_code=2
    )
    assert rejected_run.output_text == render_file(["Feed our cat."])
    assert "delete the file" in rejected_run.stderr

    output_path.write_text(render_file(["Feed the cat."]))
    await edit_file(suffix, render_file(["Feed teh cat."]), step="proofread")
    updated_run = await edit_file(suffix, render_file(["Walk teh dog."]), step="proofread")
    assert updated_run.output_text == render_file(["Walk the dog."])


async def test_word_output_is_updated_only_while_it_is_unmodified(edit_file, tmp_path):
    await edit_file("docx", build_plain_docx("Feed teh cat."), step="proofread")
    (tmp_path / ".out.docx.redraft").unlink()
    await edit_file("docx", build_plain_docx("Feed teh cat."), step="proofread")
    await edit_file("docx", build_plain_docx("Walk teh dog."), step="proofread")
    assert render_redline((tmp_path / "out.docx").read_bytes()) == ["Walk [-teh-][+the+] dog."]

    (tmp_path / "out.docx").write_bytes(corrected_bytes := build_plain_docx("Walk our dog."))
    await edit_file(
        "docx", build_plain_docx("Feed teh cat."), step="proofread", expected_exit_code=2
    )
    assert (tmp_path / "out.docx").read_bytes() == corrected_bytes


@pytest.mark.parametrize("step", ["translate:de", "Übersetze ins Deutsche"])
@pytest.mark.parametrize(
    ("source", "expected_output"),
    [
        ({"gate": "Open the door."}, {"gate": "Mach das Tor auf."}),
        (
            {"gate": "Open the door.", "door": "Open the door."},
            {"gate": "Öffne die Tür.", "door": "Mach das Tor auf."},
        ),
        ({"menu": {"door": "Open the door."}}, {"menu": {"door": "Mach das Tor auf."}}),
        (
            {"door": "Open the door.", "list": ["Open the door."]},
            {"door": "Mach das Tor auf.", "list": ["Öffne die Tür."]},
        ),
    ],
)
async def test_source_text_is_never_written_to_a_translation_without_a_record(
    edit_file, tmp_path, step, source, expected_output
):
    (tmp_path / "out.json").write_text('{"door": "Mach das Tor auf."}')
    await edit_file("json", '{"door": "Open the door."}', step=step)
    for _ in range(2):
        run = await edit_file("json", json.dumps(source), step=step)
        assert json.loads(run.output_text) == expected_output
    assert run.sent_texts == []


async def test_source_text_that_a_tool_copied_to_a_new_key_is_translated(edit_file, tmp_path):
    await edit_file("json", '{"a": "Open the door."}')
    (tmp_path / "out.json").write_text('{"a": "Öffne die Tür.", "b": "Close the box."}')
    run = await edit_file("json", '{"a": "Open the door.", "b": "Close the box."}')
    assert json.loads(run.output_text) == {"a": "Öffne die Tür.", "b": "Schließe die Kiste."}


async def test_a_source_catalog_that_repeats_its_messages_is_translated(edit_file):
    def render_catalog(*texts):
        messages = (f'msgid "{text}"\nmsgstr "{text}"\n' for text in texts)
        return "\n".join(['msgid ""\nmsgstr "Language: en\\n"\n', *messages])

    await edit_file("po", render_catalog("Open the door."))
    second_run = await edit_file("po", render_catalog("Open the door.", "Close the box."))
    assert re.findall(r'msgstr "(.+\.)"', second_run.output_text) == [
        "Öffne die Tür.",
        "Schließe die Kiste.",
    ]


@pytest.mark.parametrize("suffix", ["md", "html", "json", "csv", "srt"])
async def test_a_conflict_is_reported_until_the_correction_is_updated(edit_file, tmp_path, suffix):
    render_file, output_path = RENDERERS[suffix], tmp_path / f"out.{suffix}"
    await edit_file(suffix, render_file(["Open the door.", "Close the box."]))
    replace_in_file(output_path, "die Tür", "das Tor")
    for other_text in ("Close the box.", "Close the box.", "Close the big box."):
        run = await edit_file(suffix, render_file(["Open the window.", other_text]))
        assert run.conflict_texts == ["Öffne das Fenster."]
        assert "das Tor" in run.output_text

    replace_in_file(output_path, "das Tor", "die Luke")
    assert not (
        await edit_file(suffix, render_file(["Open the window.", "Close the big box."]))
    ).conflict_texts


async def test_resolved_dismisses_only_the_conflicts_that_were_reported(edit_file, tmp_path):
    render_file = RENDERERS["json"]
    await edit_file("json", render_file(["Open the door.", "Close the box.", "Setup"]))
    (tmp_path / "out.json").write_text(render_file(["Tor auf.", "Kiste zu.", "Aufbau"]))
    for _ in range(2):
        run = await edit_file("json", render_file(["Open the window.", "Close the box."]))
        assert run.conflict_texts == ["Öffne das Fenster.", "Aufbau"]

    source = render_file(["Open the window.", "Close the big box."])
    assert (await edit_file("json", source, "--resolved")).conflict_texts == [
        "Schließe die große Kiste."
    ]
    resolved_run = await edit_file("json", source, "--resolved")
    assert (resolved_run.conflict_texts, resolved_run.output_text) == (
        [],
        render_file(["Tor auf.", "Kiste zu."]),
    )
    assert not (await edit_file("json", source)).conflict_texts


async def test_conflict_is_cleared_when_the_source_is_reverted(edit_file, tmp_path):
    await edit_file("md", "Open the door.")
    replace_in_file(tmp_path / "out.md", "die Tür", "das Tor")
    assert (await edit_file("md", "Open the window.")).conflict_texts
    assert not (await edit_file("md", "Open the door.")).conflict_texts


async def test_a_paragraph_that_both_sides_added_is_written_once(edit_file, tmp_path):
    await edit_file("md", "Open the door.\n")
    (tmp_path / "out.md").write_text(expected_output := "Öffne die Tür.\n\nSchönen Tag noch.\n")
    assert (
        await edit_file("md", "Open the door.\n\nHave a nice day.\n")
    ).output_text == expected_output


async def test_a_doubt_is_repeated_while_its_text_is_reused(edit_file, model):
    edits = EDITS | {"We need 3 boxes.": "Wir brauchen ein paar Kisten."}
    model.script = lambda call: create_paragraph_responder(edits)(call.passage)
    first_run = await edit_file("md", "We need 3 boxes.\n\nOpen the door.\n")
    second_run = await edit_file("md", "We need 3 boxes.\n\nOpen the window.\n")
    third_run = await edit_file("md", "We need 3 boxes.\n\nOpen the window.\n")

    assert (second_run.sent_texts, third_run.sent_texts) == (["Open the window."], [])
    assert first_run.json_result["doubts"]
    assert (
        first_run.json_result["doubts"]
        == second_run.json_result["doubts"]
        == third_run.json_result["doubts"]
    )


async def test_record_contains_no_redacted_text(edit_file, tmp_path):
    source = "Ask Ida Novak today.\n\nFeed the cat.\n"
    await edit_file("md", source, step="Keep it as it is")
    replace_in_file(tmp_path / "out.md", "the cat", "our cat")
    run = await edit_file("md", f"<!-- Ida Novak -->\n\n{source}", step="redact")

    assert "Feed our cat." in run.output_text
    assert "Novak" not in run.output_text + (tmp_path / ".out.md.redraft").read_text()


async def test_records_of_the_released_version_are_readable(edit_file, tmp_path):
    """Commit 32c4810 wrote these files, with untranslated source text at the key `gate`."""
    fixture_path = REPOSITORY_ROOT / "tests/cases/released-outputs.json"
    for name, text in json.loads(fixture_path.read_text()).items():
        (tmp_path / name.replace("en.", "in.").replace("de.", "out.")).write_text(text)
    replace_in_file(tmp_path / "out.md", "die Tür", "das Tor")

    markdown_run = await edit_file(
        "md", (tmp_path / "in.md").read_text().replace("the box", "the big box")
    )
    json_run = await edit_file("json", (tmp_path / "in.json").read_text())

    assert markdown_run.sent_texts == ["Close the big box."]
    assert (
        markdown_run.output_text == "# Einrichtung\n\nÖffne das Tor.\n\nSchließe die große Kiste.\n"
    )
    assert (json_run.sent_texts, json_run.conflict_texts) == (["Open the door."], [])
    assert json.loads(json_run.output_text) == {
        "door": "Mach das Tor auf.",
        "box": "Schließe die Kiste.",
        "gate": "Öffne die Tür.",
    }


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize(
    "restructure_json",
    [
        lambda door_text, box_text: {"app": {"home": {"door": door_text, "box": box_text}}},
        lambda door_text, box_text: {"home": {"box": box_text}, "entrance": door_text},
        lambda door_text, box_text: {"home": {"door": {"label": door_text}, "box": box_text}},
        lambda door_text, box_text: {"app": {"door": door_text}, "store": {"box": box_text}},
    ],
    ids=["nested", "moved", "string_to_object", "split"],
)
async def test_a_moved_json_key_keeps_its_correction(
    edit_file, tmp_path, restructure_json, has_record
):
    output_path = tmp_path / "out.json"
    source = json.dumps({"home": {"door": "Open the door.", "box": "Close the box."}})
    if has_record:
        await edit_file("json", source)
    output_path.write_text(json.dumps({"home": {"door": "Tür auf!", "box": "Kiste zu!"}}))
    await edit_file("json", source)

    for _ in range(2):
        run = await edit_file(
            "json", json.dumps(restructure_json("Open the door.", "Close the box."))
        )

        assert json.loads(output_path.read_text()) == restructure_json("Tür auf!", "Kiste zu!")
        assert run.conflict_texts == []


async def test_a_corrected_json_string_is_replaced_by_a_new_object_and_reported(
    edit_file, tmp_path
):
    output_path = tmp_path / "out.json"
    await edit_file("json", json.dumps({"action": "Close the box."}))
    output_path.write_text(json.dumps({"action": "Kiste zu!"}))
    source = json.dumps({"action": {"one": "Open the door.", "other": "Open the window."}})

    for _ in range(2):
        run = await edit_file("json", source)

        expected_output = {"action": {"one": "Öffne die Tür.", "other": "Öffne das Fenster."}}
        assert json.loads(output_path.read_text()) == expected_output
        assert run.conflict_texts == ["Kiste zu!"]
