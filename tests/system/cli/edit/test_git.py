"""`redraft edit` in a repository: `--since`, patches and suggestions."""

import re

import pytest

from tests.support.git import commit_files, run_git
from tests.support.processes import REDRAFT_COMMAND, run_process

FIX_TYPO_ARGUMENTS = ("edit", "-s", "teh -> the")
BASE_TEXT = "# Teh title\n\nOf teh old\nparagraph.\n\n```\nteh\n```\n\n[teh guide]: /guide\n"


@pytest.fixture
async def repository(tmp_path):
    """Make `tmp_path`, in which the commands run, a git repository."""
    await run_git(tmp_path, "init", "-b", "main")
    return tmp_path


async def test_since_edits_only_the_paragraphs_that_changed(run_cli, repository, tmp_path, model):
    arb_text = '{"a": "teh one", "b": "two"}'
    await commit_files(
        repository,
        {"a.md": BASE_TEXT, "same.md": BASE_TEXT, "old.md": BASE_TEXT * 2, "en.arb": arb_text},
    )
    await run_git(repository, "checkout", "-b", "work")
    await run_git(repository, "mv", "old.md", "moved.md")
    added_text = "\n> See teh new\n> [teh guide].\n"
    changed_files = {
        "a.md": BASE_TEXT.replace("old\n", "old ") + added_text,
        "en.arb": arb_text.replace("two", "teh two"),
    }
    await commit_files(repository, changed_files | {"conf.py": "teh"})
    await run_git(repository, "checkout", "main")
    await commit_files(repository, {"same.md": "Changed on main."})
    await run_git(repository, "checkout", "work")
    (tmp_path / "untracked.md").write_text("teh end")

    result = await run_cli(*FIX_TYPO_ARGUMENTS, "--since", "main", "--in-place")

    assert result.exit_code == 0, result.stderr
    assert {path.name: path.read_text() for path in tmp_path.glob("*.*") if path.is_file()} == {
        "a.md": changed_files["a.md"].replace(
            added_text, "\n> See the new\n> [the guide][teh guide].\n"
        ),
        "en.arb": arb_text.replace("two", "the two"),
        "same.md": BASE_TEXT,
        "moved.md": BASE_TEXT * 2,
        "conf.py": "teh",
        "untracked.md": "the end",
    }
    assert len(model.get_calls("edit")) == 3


async def test_since_reports_an_unknown_commit(run_cli, repository, tmp_path):
    await commit_files(repository, {"a.md": BASE_TEXT})
    result = await run_cli(*FIX_TYPO_ARGUMENTS, "--since", "--output=x", "--diff")
    assert result.exit_code == 2
    assert "--since: commit '--output=x' was not found" in result.stderr


async def test_diff_of_files_outside_the_working_directory_applies_at_the_repository_root(
    repository, tmp_path, environment_variables
):
    await commit_files(repository, {"docs/a.md": "teh a\n", "src/b.md": "teh b\n"})
    paths = ("../docs/a.md", tmp_path / "src/b.md")
    diff_result = await run_process(
        *REDRAFT_COMMAND,
        *FIX_TYPO_ARGUMENTS,
        *paths,
        "--diff",
        cwd=tmp_path / "src",
        **environment_variables,
    )
    await run_git(repository, "apply", stdin=diff_result.stdout_bytes)

    assert (tmp_path / "docs/a.md").read_text() == "the a\n"
    assert (tmp_path / "src/b.md").read_text() == "the b\n"
    assert f"applies in {tmp_path}" in diff_result.stderr


def apply_suggestions(content, diagnostics):
    """Apply reviewdog's suggestions to the bytes `content`, from the last to the first."""
    line_offsets = [0, *(match.end() for match in re.finditer(b"\n", content))]
    suggestions = [
        suggestion for diagnostic in diagnostics for suggestion in diagnostic.get("suggestions", ())
    ]
    for suggestion in reversed(suggestions):
        start, end = (
            line_offsets[position["line"] - 1] + position["column"] - 1
            for position in suggestion["range"].values()
        )
        content = content[:start] + suggestion["text"].encode() + content[end:]
    return content


async def test_applying_reviewdog_suggestions_reproduces_the_edit(run_cli, tmp_path, model):
    text = "\ufeffÉté teh @ann\r\n\r\nWe need 3 boxes.\r\n\r\nThe end is near. It is.\r\n\r\nBye."
    (tmp_path / "a.md").write_bytes(text.encode())
    edits = {"teh": "the", "3 boxes": "4 boxes", "near. ": "near.\n\n"}
    model.script = lambda call: re.sub("|".join(edits), lambda match: edits[match[0]], call.passage)

    out_result = await run_cli("edit", "-s", "formal", "a.md", "--out", "b.md")
    result = await run_cli("edit", "-s", "formal", "a.md", "--rdjsonl")
    diagnostics = result.json_lines

    assert (out_result.exit_code, result.exit_code) == (0, 0)
    assert apply_suggestions(text.encode(), diagnostics) == (tmp_path / "b.md").read_bytes()
    assert [
        (diagnostic["severity"], diagnostic["location"]["range"]["start"]["line"])
        for diagnostic in diagnostics
    ] == [("INFO", 1), ("INFO", 5), ("WARNING", 3)]
    assert (diagnostics[0]["message"], diagnostics[0]["location"]["path"]) == (
        "`teh` → `the`",
        "a.md",
    )


@pytest.mark.parametrize(("name", "expected_exit_code"), [("gone.md", 0), ("typo.md", 2), ("-", 2)])
async def test_since_skips_a_deleted_file_and_rejects_other_missing_files(
    run_cli, repository, tmp_path, name, expected_exit_code
):
    await commit_files(repository, {"gone.md": BASE_TEXT})
    (tmp_path / "gone.md").unlink()
    assert (
        await run_cli(*FIX_TYPO_ARGUMENTS, name, "--since", "HEAD", "--check")
    ).exit_code == expected_exit_code


@pytest.mark.parametrize("since_options", [(), ("--since", "HEAD")])
async def test_unmatched_field_name_is_reported_once(run_cli, repository, tmp_path, since_options):
    await commit_files(repository, {"a.json": '{"title": "One", "body": "Two"}'})
    (tmp_path / "a.json").write_text('{"title": "teh one", "body": "Two"}')
    fields = ("--field", "title", "--field", "bdoy", "--max-chars", "titel=70")
    result = await run_cli(*FIX_TYPO_ARGUMENTS, "a.json", *fields, *since_options)
    assert [result.stderr.count(line) for line in ("  bdoy", "  titel")] == [1, 1]
