"""Editing a Word file with `redraft edit`."""

from tests.support.word import render_redline
from tests.support.word_samples import (
    CLEAN_REDLINE,
    REPORT_DOCX,
    TRACKED_REDLINE,
    TYPO_STEP,
    build_commented_docx,
)


async def test_edit_writes_tracked_changes_or_clean_copy(run_cli, start_worker, tmp_path, model):
    (tmp_path / "a.docx").write_bytes(REPORT_DOCX)
    (tmp_path / "~$a.docx").write_bytes(b"lock")

    tracked_result = await run_cli("edit", "a.docx", "-s", TYPO_STEP)
    assert render_redline(tracked_result.stdout_bytes) == TRACKED_REDLINE

    await start_worker()  # `--fleet` uses this worker, which is faster than starting a private one.
    assert (await run_cli("edit", "a.docx", "-s", "formal", "--fleet")).stdout_bytes == REPORT_DOCX
    clean_result = await run_cli("edit", ".", "-s", TYPO_STEP, "--clean", "--in-place", "--fleet")
    assert clean_result.exit_code == 0
    assert render_redline((tmp_path / "a.docx").read_bytes()) == CLEAN_REDLINE

    model.calls.clear()
    diff_result = await run_cli("edit", "a.docx", "-s", TYPO_STEP, "--diff", "--fleet")
    assert (diff_result.exit_code, model.calls) == (2, [])
    assert "a.docx: --diff and --rdjsonl do not support Word files" in diff_result.stderr


async def test_email_address_in_comment_fails_redaction(run_cli, tmp_path):
    (tmp_path / "a.docx").write_bytes(build_commented_docx("It is late.", "Ask tom@example.org"))
    result = await run_cli("edit", "a.docx", "-s", "redact", "--out", "b.docx")

    assert (result.exit_code, (tmp_path / "b.docx").exists()) == (2, False)
    assert "word/comments.xml" in result.stderr
    assert "tom@" not in result.stderr
