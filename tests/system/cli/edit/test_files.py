"""`redraft edit` on files and directories."""

import codecs
import re

import pytest

from tests.support.processes import run_process
from tests.support.scripted_model import build_error_response

FIX_TYPO_ARGUMENTS = ("edit", "-s", "teh -> the")
UTF8_ENCODERS = {
    "plain.md": lambda text: text.encode(),
    "bom.md": lambda text: text.encode("utf-8-sig"),
    "sub dir/crlf ø.txt": lambda text: text.replace("\n", "\r\n").encode(),
    "no-final-newline.html": lambda text: text.rstrip().encode(),
}
UTF16_ENCODERS = {
    "little.md": lambda text: text.encode("utf-16"),
    "big.md": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
TEXT = "teh café\n" + "is open\n" * 9 + "for teh day\n"


def write_files(directory, encoders, text=TEXT):
    """Write `text` to each file in `encoders`, which maps its name to a function for its bytes."""
    for name, encode in encoders.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode(text))


def assert_edited(directory, encoders):
    for name, encode in encoders.items():
        assert (directory / name).read_bytes() == encode(TEXT.replace("teh", "the")), name


async def test_in_place_preserves_encodings_and_continues_after_failed_files(
    run_cli, tmp_path, model
):
    write_files(tmp_path / "docs", UTF8_ENCODERS | UTF16_ENCODERS)
    skipped_encoders = dict.fromkeys(["code.py", ".git/a.md", "vendor/a.md"], str.encode)
    write_files(
        tmp_path / "docs", skipped_encoders | {"latin.md": lambda text: text.encode("latin-1")}
    )
    write_files(tmp_path / "docs", {"image.md": lambda _: b"\x89PNG\0", "empty.md": lambda _: b""})
    write_files(
        tmp_path / "docs", {"racy.md": lambda _: b"teh race", "rejected.md": lambda _: b"reject"}
    )
    (tmp_path / "docs/plain.md").chmod(0o640)

    def simulate_race_or_error(call):
        if "race" in call.passage:
            (tmp_path / "docs/racy.md").write_text("concurrent write")
        return build_error_response(400) if call.passage == "reject" else None

    model.script = simulate_race_or_error
    result = await run_cli(*FIX_TYPO_ARGUMENTS, "docs", "--in-place", "--exclude", "vendor/")

    assert result.exit_code == 2
    assert_edited(tmp_path / "docs", UTF8_ENCODERS | UTF16_ENCODERS)
    assert (tmp_path / "docs/plain.md").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "docs/racy.md").read_text() == "concurrent write"
    assert all((tmp_path / "docs" / name).read_text() == TEXT for name in skipped_encoders)
    for expected_message in (
        "latin.md is not valid utf-8",
        "Skipped docs/code.py.",
        "--encoding",
        "image.md is a binary",
        "rejected.md: ",
    ):
        assert expected_message in result.stderr
    assert "11 files: 6 changed, 1 unchanged, 4 failed" in result.stderr


async def test_diff_applies_with_git_and_check_then_passes(run_cli, tmp_path):
    write_files(tmp_path, UTF8_ENCODERS)
    diff_result = await run_cli(*FIX_TYPO_ARGUMENTS, ".", "--diff", "--check")
    apply_result = await run_process("git", "apply", stdin=diff_result.stdout_bytes, cwd=tmp_path)

    assert (diff_result.exit_code, apply_result.exit_code) == (1, 0), apply_result.stderr
    assert_edited(tmp_path, UTF8_ENCODERS)
    assert (await run_cli(*FIX_TYPO_ARGUMENTS, ".", "--check")).exit_code == 0


async def test_out_mirrors_the_directory_and_a_cached_rerun_makes_no_call(run_cli, tmp_path, model):
    latin1_encoders = {"a/latin.txt": lambda text: text.encode("latin-1")}
    write_files(tmp_path / "docs", latin1_encoders)
    for _ in range(2):
        options = ("--out", "docs/new", "--cache-dir", "cache", "--encoding", "latin1")
        assert (await run_cli(*FIX_TYPO_ARGUMENTS, "docs", *options)).exit_code == 0

    assert_edited(tmp_path / "docs/new", latin1_encoders)
    assert len(model.calls) == 1


async def test_unedited_parts_and_doubts_are_printed_and_fail_a_check(run_cli, tmp_path, model):
    (tmp_path / "a.md").write_text("We need 3 boxes.\n\nThey are \x1b[31mred.\n")
    (tmp_path / "b.md").write_text("Ask the caretaker, Jon Berg.\n")
    model.script = lambda call: call.passage.replace("3 boxes", "4 boxes").replace("Jon", "John")

    check_result = await run_cli("edit", "-s", "formal", "a.md", "--check")
    assert (check_result.exit_code, check_result.stdout) == (1, "a.md has unedited parts\n")
    assert (
        "unedited (numbers)  the model changed “3” to “4”\n  We need 3 boxes."
        in check_result.stderr
    )

    diff_result = await run_cli("edit", "-s", "formal", ".", "--diff")
    assert diff_result.exit_code == 0
    assert all(
        line in diff_result.stderr for line in ("a.md: unedited (numbers)", "b.md: doubt (names)")
    )


async def test_unknown_format_is_skipped_in_a_directory_and_rejected_as_an_argument(
    run_cli, tmp_path
):
    names = ["conf.py", "a.qmd", "b.Rmd", "c.arb", "package.json", "d.srt"]
    texts = [
        'x = "teh"',
        "teh `teh`",
        "teh `teh`",
        '{"teh": "teh"}',
        '["teh"]',
        "0:1,0 --> 0:2,0\nteh",
    ]
    for name, text in zip(names, texts, strict=True):
        (tmp_path / name).write_text(text)

    directory_result = await run_cli(*FIX_TYPO_ARGUMENTS, ".", "--check")
    assert directory_result.stdout.count("would change") == 4
    assert "Skipped conf.py, package.json. To edit JSON or CSV" in directory_result.stderr

    arguments_result = await run_cli(*FIX_TYPO_ARGUMENTS, *names, "--in-place")
    assert arguments_result.exit_code == 2
    assert "conf.py has an unsupported file extension" in arguments_result.stderr
    assert [(tmp_path / name).read_text() for name in names[:5]] == [
        *('x = "teh"', "the `teh`", "the `teh`", '{"teh": "the"}', '["the"]')
    ]
    assert (
        await run_cli(*FIX_TYPO_ARGUMENTS, "conf.py", "--format", "plain")
    ).stdout == 'x = "the"'
    for command in (("submit", "-s", "formal"), ("chat",)):
        assert "conf.py has an unsupported file" in (await run_cli(*command, "conf.py")).stderr


@pytest.mark.parametrize("options", [["--diff"], ["--in-place"], [".", "--check"]])
async def test_empty_file_list_exits_with_0(run_cli, options):
    result = await run_cli(*FIX_TYPO_ARGUMENTS, *options, stdin="")
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "No file to edit.\n")


async def test_in_place_keeps_hard_links(run_cli, tmp_path):
    (tmp_path / "a.md").write_text("teh very long cat")
    (tmp_path / "b.md").hardlink_to(tmp_path / "a.md")

    assert (await run_cli(*FIX_TYPO_ARGUMENTS, "-s", "very -> a", ".", "--in-place")).exit_code == 0
    assert (tmp_path / "b.md").read_text() == "the a long cat"
    assert (tmp_path / "b.md").samefile(tmp_path / "a.md")


async def test_csv_over_the_job_size_limit_is_edited_in_parts(run_cli, tmp_path, model):
    rows = [
        f'{index};teh cup {index % 300};"Holds; {index % 2 + 3} litres";teh' for index in range(600)
    ]
    csv_text = "\r\n".join(["\ufeffStock", "", "id;title;body;sku", *rows, ""])
    (tmp_path / "a.csv").write_bytes(csv_text.encode())

    def fix_typo_and_change_number(call):
        if call.kind == "edit":
            return call.passage.replace("teh", "the").replace("4 litres", "5 litres")
        return None

    model.script = fix_typo_and_change_number
    options = ("--field", "title", "--field", "body", "--max-chars", "title=11")

    result = await run_cli("edit", "a.csv", "-s", "formal", *options, REDRAFT_MAX_TEXT_BYTES=4000)

    assert result.exit_code == 0
    assert result.stdout_bytes == csv_text.replace("teh cup", "the cup").encode()
    assert all(f"row {number}, body: unedited (numbers)" in result.stderr for number in (5, 603))
    assert sum(call.passage.count("cup") for call in model.calls) == 300

    options = ("--field", "title", "--max-chars", "title=10")
    failed_result = await run_cli(
        "edit", "a.csv", "-s", "formal", *options, REDRAFT_MAX_TEXT_BYTES=4000
    )
    assert re.search(r"over the limit of 10, at row \d+, title", failed_result.stderr)
