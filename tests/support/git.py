"""Runs git in a test's repository."""

from tests.support.processes import run_process

AUTHOR_OPTIONS = ("-c", "user.name=t", "-c", "user.email=t@example.org")


async def run_git(directory, *arguments, stdin=b""):
    """Run git in `directory`, assert that it succeeds, and return its stripped stdout."""
    result = await run_process("git", *AUTHOR_OPTIONS, *arguments, cwd=directory, stdin=stdin)
    assert result.exit_code == 0, result.stderr
    return result.stdout.strip()


async def commit_files(directory, texts_by_name):
    """Write `texts_by_name` as files in `directory`, and commit all changes."""
    for name, text in texts_by_name.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    await run_git(directory, "add", "-A")
    await run_git(directory, "commit", "--allow-empty", "-m", "-")
