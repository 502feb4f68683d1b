"""A repeated translation with `--out` sends only the changed entries, and keeps corrections."""

import json
import re

import pytest

from tests.support.editing import create_paragraph_responder
from tests.support.output_files import OutputRun, get_sent_texts, replace_in_file, write_source
from tests.support.word import build_plain_docx, render_redline

TRANSLATIONS = {
    "Setup": "Einrichtung",
    "First steps": "Erste Schritte",
    "Open the door.": "Öffne die Tür.",
    "Open the window.": "Öffne das Fenster.",
    "Close the box.": "Schließe die Kiste.",
    "Close the big box.": "Schließe die große Kiste.",
    "Read the [guide](#setup).": "Lies die [Anleitung](#setup).",
    "Have a nice day.": "Schönen Tag noch.",
}


@pytest.fixture
def translate_file(run_cli, tmp_path, model):
    """Write `source` to en.SUFFIX, and translate the file with `--out de.SUFFIX`."""
    model.script = lambda call: create_paragraph_responder(TRANSLATIONS)(call.passage)

    async def run_translation(suffix, source, *options, expected_exit_code=0):
        model.calls.clear()
        write_source(tmp_path / f"en.{suffix}", source)
        paths = (f"en.{suffix}", "--out", f"de.{suffix}")
        result = await run_cli("edit", "-s", "translate:de", *paths, *options)
        assert result.exit_code == expected_exit_code, result.stderr
        output_bytes = (tmp_path / f"de.{suffix}").read_bytes()
        return OutputRun(result.stdout, result.stderr, output_bytes, get_sent_texts(model.calls))

    return run_translation


async def test_markdown_rerun_sends_only_changed_paragraphs_and_keeps_corrections(
    translate_file, tmp_path
):
    page_text = (
        "# Setup\n\nOpen the door.\n\n```\nls\n```\n\nClose the box.\n\nRead the [guide](#setup).\n"
    )
    first_run = await translate_file("md", page_text)
    replace_in_file(tmp_path / "de.md", "die Tür.", "das Tor.\n\nNur für Deutschland.")
    corrected_text = (tmp_path / "de.md").read_text()

    unchanged_run = await translate_file("md", page_text)
    assert "(#einrichtung)" in first_run.output_text
    assert unchanged_run.output_text == corrected_text
    assert unchanged_run.sent_texts == []

    page_text = (
        page_text.replace("the box", "the big box").replace("ls", "pwd") + "\nHave a nice day.\n"
    )
    second_run = await translate_file("md", page_text.replace("Setup", "First steps"))
    assert second_run.sent_texts == ["First steps", "Close the big box.", "Have a nice day."]
    assert second_run.output_text == (
        "# Erste Schritte\n\nÖffne das Tor.\n\nNur für Deutschland.\n\n```\npwd\n```\n\n"
        "Schließe die große Kiste.\n\nLies die [Anleitung](#erste-schritte).\n\nSchönen Tag noch.\n"
    )

    conflicting_run = await translate_file(
        "md", page_text.replace("Setup", "First steps").replace("door", "window")
    )
    assert (conflicting_run.output_text, conflicting_run.sent_texts) == (
        second_run.output_text,
        ["Open the window."],
    )
    assert "line 3: unedited (corrected)" in conflicting_run.stderr
    assert "Öffne das Fenster." in conflicting_run.stderr


async def test_output_without_a_record_is_not_overwritten(translate_file, tmp_path):
    (tmp_path / "de.md").write_text("Von Hand.")
    run = await translate_file("md", "Open the door.", expected_exit_code=2)
    assert (run.output_text, run.sent_texts) == ("Von Hand.", [])
    assert "de.md was not overwritten: the file may contain corrections" in run.stderr


async def test_json_output_without_a_record_is_matched_by_key(translate_file, tmp_path):
    (tmp_path / "de.json").write_text('{"b": "", "a": "Mach das Tor auf."}')
    source = {"a": "Open the door.", "b": "Close the box.", "c": "Setup"}
    first_run = await translate_file("json", json.dumps(source, indent=1))
    expected_json = {"a": "Mach das Tor auf.", "b": "Schließe die Kiste.", "c": "Einrichtung"}
    assert first_run.output_text == json.dumps(expected_json, indent=1, ensure_ascii=False)
    assert first_run.sent_texts == ["Close the box.", "Setup"]

    replace_in_file(tmp_path / "de.json", '"c": "Einrichtung"', '"own": "Impressum"')
    second_run = await translate_file("json", json.dumps(source | {"a": "Open the window."}))
    assert json.loads(second_run.output_text) == expected_json | {"own": "Impressum"}
    assert second_run.sent_texts == ["Open the window.", "Setup"]
    assert "a: unedited (corrected)" in second_run.stderr


async def test_po_output_keeps_its_translations_and_comments(translate_file, tmp_path):
    def render_template(*texts):
        return "\n".join(
            f'#: a.py:{index}\nmsgid "{text}"\nmsgstr ""\n' for index, text in enumerate(texts)
        )

    await translate_file("po", render_template("Setup", "Open the door."))
    replace_in_file(tmp_path / "de.po", '"Öffne die Tür."', '"Tor auf."')
    replace_in_file(tmp_path / "de.po", "#: a.py:1", "# Checked.\n#: a.py:1")
    second_run = await translate_file(
        "po", render_template("Open the door.", "Close the box."), "-s", "formal"
    )
    third_run = await translate_file("po", render_template("Open the door.", "Close the box."))

    assert second_run.sent_texts == ["Close the box.", "Schließe die Kiste."]
    assert (
        '# Checked.\n#: a.py:0\nmsgid "Open the door."\nmsgstr "Tor auf."' in second_run.output_text
    )
    assert second_run.output_text.endswith('#~ msgid "Setup"\n#~ msgstr "Einrichtung"\n')
    assert (third_run.output_text, third_run.sent_texts) == (second_run.output_text, [])


async def test_modified_word_output_is_not_overwritten(translate_file, tmp_path):
    await translate_file("docx", build_plain_docx("Setup", "Open the door."), "--clean")
    source = build_plain_docx("Setup", "Close the box.")
    second_run = await translate_file("docx", source, "--clean")
    assert render_redline(second_run.output_bytes) == ["Einrichtung", "Schließe die Kiste."]
    assert second_run.sent_texts == ["Close the box."]

    (tmp_path / "de.docx").write_bytes(corrected_bytes := build_plain_docx("Von Hand."))
    assert (await translate_file("docx", source, "--clean")).output_bytes == corrected_bytes
    rejected_run = await translate_file(
        "docx", build_plain_docx("Open the door."), "--clean", expected_exit_code=2
    )
    assert (rejected_run.output_bytes, rejected_run.sent_texts) == (corrected_bytes, [])


async def test_correction_keeps_its_position_when_every_translation_changes(
    translate_file, tmp_path, model
):
    def set_translation_prefix(prefix):
        model.script = lambda call: call.passage.replace("Open the door", f"{prefix} die Tür")

    source = [f"Open the door {number}." for number in range(600)]
    set_translation_prefix("Öffne")
    await translate_file("md", "\n\n".join(source))
    replace_in_file(tmp_path / "de.md", "Öffne die Tür 100.", "Tor 100 auf.")
    set_translation_prefix("Bitte entriegeln Sie")
    run = await translate_file(
        "md", "\n\n".join(["Open the door 999.", *source]), "--guide", "Be kind"
    )

    assert [int(number) for number in re.findall(r"\d+", run.output_text)] == [999, *range(600)]
    assert "Tor 100 auf." in run.output_text


async def test_missing_json_list_item_is_translated_once(translate_file, tmp_path):
    (tmp_path / "de.json").write_text('["Tor auf."]')
    source = ["Open the door.", "Close the box."]
    first_run = await translate_file("json", json.dumps(source))
    replace_in_file(tmp_path / "de.json", ', "Schließe die Kiste."', "")
    second_run = await translate_file("json", json.dumps(source))
    third_run = await translate_file("json", json.dumps(["Setup", *source]))

    assert [run.sent_texts for run in (first_run, second_run, third_run)] == [
        source[1:],
        source[1:],
        ["Setup"],
    ]
    assert json.loads(third_run.output_text) == ["Einrichtung", "Tor auf.", "Schließe die Kiste."]


async def test_restored_po_message_reuses_its_obsolete_translation(translate_file, tmp_path):
    door_message, box_message = (
        f'msgid "{text}"\nmsgstr ""\n\n' for text in ("Open the door.", "Close the box.")
    )
    await translate_file("po", f"#, c-format\n{door_message}{box_message}")
    replace_in_file(tmp_path / "de.po", "Öffne die Tür.", "Tor auf.")
    await translate_file("po", box_message)
    restored_run = await translate_file("po", f"{box_message}#, python-format\n{door_message}")

    assert restored_run.sent_texts == []
    assert restored_run.output_text.endswith(
        '\n\n#, python-format\nmsgid "Open the door."\nmsgstr "Tor auf."\n'
    )


async def test_output_keeps_its_encoding_and_file_mode(translate_file, tmp_path):
    first_run = await translate_file("txt", "Open the door.")
    (output_path := tmp_path / "de.txt").write_text(first_run.output_text, "utf-16")
    output_path.chmod(0o640)
    second_run = await translate_file("txt", "Open the door.\n\nSetup")

    assert second_run.output_bytes.decode("utf-16") == "Öffne die Tür.\n\nEinrichtung"
    assert output_path.stat().st_mode & 0o777 == 0o640


async def test_output_resaved_in_another_encoding_is_not_overwritten(translate_file, tmp_path):
    await translate_file("txt", "Open the door.", "--encoding", "windows-1252")
    (tmp_path / "de.txt").write_text("Öffne die Tür.")
    run = await translate_file(
        "txt", "Close the box.", "--encoding", "windows-1252", expected_exit_code=2
    )
    assert run.output_text == "Öffne die Tür."
    assert "the output file is UTF-8" in run.stderr


async def test_any_step_keeps_the_corrections_of_a_recorded_output(
    translate_file, run_cli, tmp_path
):
    await translate_file("md", "Open the door.")
    replace_in_file(tmp_path / "de.md", "die Tür", "das Tor")
    await run_cli("edit", "en.md", "-s", "proofread", "--out", "de.md")
    assert (tmp_path / "de.md").read_text() == "Öffne das Tor."


async def test_earlier_translation_in_the_directory_is_not_selected_as_a_source(
    translate_file, run_cli, tmp_path
):
    await translate_file("md", "Open the door.")
    await run_cli("edit", ".", "-s", "translate:de", "--out", "at")
    assert [path.name for path in (tmp_path / "at").glob("*.md")] == ["en.md"]
