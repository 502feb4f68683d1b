"""A run over a directory follows no symlink to an external path."""

import pytest

from tests.support.git import run_git

FIX_TYPO_ARGUMENTS = ("edit", "-s", "teh -> the")
SECRET = "teh secret"


@pytest.fixture
def secret_path(tmp_path):
    """Create `docs/a.md` and a file outside `docs`, and return the external file's path."""
    for name, text in {"docs/a.md": "teh cat", "private/a.md": SECRET}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return tmp_path / "private/a.md"


@pytest.mark.parametrize("options", [["--in-place"], ["--diff"], ["--since", "HEAD", "--in-place"]])
async def test_symlinks_out_of_a_directory_are_skipped(
    run_cli, tmp_path, model, secret_path, options
):
    await run_git(tmp_path, "init")
    await run_git(tmp_path, "commit", "--allow-empty", "-m", "-")
    (tmp_path / "docs/.env").write_text(SECRET)
    targets = {
        "file.md": secret_path,
        "directory": secret_path.parent,
        "hidden.md": ".env",
        "own.md": "a.md",
    }
    for name, target in targets.items():
        (tmp_path / "docs" / name).symlink_to(target)

    result = await run_cli(*FIX_TYPO_ARGUMENTS, "docs", *options)

    assert result.exit_code == 0
    assert [call.passage for call in model.get_calls("edit")] == ["teh cat"]
    assert secret_path.read_text() == SECRET
    assert "secret" not in result.stdout + result.stderr
    assert "files: docs/directory, docs/file.md, docs/hidden.md." in result.stderr


async def test_a_named_symlink_is_followed(run_cli, tmp_path, secret_path):
    (tmp_path / "link.md").symlink_to(secret_path)
    assert (await run_cli(*FIX_TYPO_ARGUMENTS, "link.md", "--in-place")).exit_code == 0
    assert secret_path.read_text() == "the secret"
    assert (tmp_path / "link.md").is_symlink()


async def test_a_symlink_loop_fails_only_its_own_file(run_cli, tmp_path):
    (tmp_path / "a.md").write_text("teh cat")
    (tmp_path / "loop.md").symlink_to("loop.md")

    result = await run_cli(*FIX_TYPO_ARGUMENTS, "a.md", "loop.md", "--in-place")

    assert (result.exit_code, (tmp_path / "a.md").read_text()) == (2, "the cat")
    assert "cannot read loop.md" in result.stderr


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("out/sub/b.md", "private/a.md"),
        ("out/sub/b.md", "private/new.md"),
        ("out/sub", "private"),
        ("out/sub/.b.md.redraft", "private/a.md"),
        ("out/sub/.b.md.redraft", "private/new.md"),
    ],
)
async def test_no_output_is_written_through_a_symlink(run_cli, tmp_path, secret_path, link, target):
    (tmp_path / "docs/sub").mkdir()
    (tmp_path / "docs/sub/b.md").write_text("teh dog")
    (tmp_path / link).parent.mkdir(parents=True)
    (tmp_path / link).symlink_to(tmp_path / target)

    result = await run_cli(*FIX_TYPO_ARGUMENTS, "docs", "--out", "out")

    assert (result.exit_code, (tmp_path / "out/a.md").read_text()) == (2, "the cat")
    assert ([*secret_path.parent.iterdir()], secret_path.read_text()) == ([secret_path], SECRET)
    assert "symlink" in result.stderr
    assert "secret" not in result.stderr


async def test_a_file_that_becomes_a_symlink_during_the_run_is_not_written(
    run_cli, tmp_path, model, secret_path
):
    def replace_with_symlink(_):
        (tmp_path / "docs/a.md").unlink()
        (tmp_path / "docs/a.md").symlink_to(secret_path)

    secret_path.write_text("teh cat")
    model.script = replace_with_symlink

    assert (await run_cli(*FIX_TYPO_ARGUMENTS, "docs", "--in-place")).exit_code == 2
    assert secret_path.read_text() == "teh cat"
