"""The command-line options for a guide and for rules."""

import json


async def test_guide_and_glossary_options_read_files(run_cli, model, tmp_path):
    (tmp_path / "STYLE.md").write_bytes("Be brief.\r\nSay café.\r\n".encode("utf-8-sig"))
    (tmp_path / "terms.csv").write_text("term,wanted\ncat,dog\nowl,hen\n")
    file_options = ("--guide", "STYLE.md", "--glossary", "terms.csv")
    edit_result = await run_cli("edit", "-s", "cat -> dog", *file_options, stdin="a cat")

    assert edit_result.stdout == "a dog"
    assert model.calls[-1].guide == "Be brief.\nSay café."
    assert "“cat” is “dog”" in model.calls[-1].prompt
    await run_cli("edit", "-s", "proofread", "--guide", "Be kind, as in STYLE.md", stdin="a cat")
    assert model.calls[-1].guide == "Be kind, as in STYLE.md"
    missing_file_result = await run_cli(
        "edit", "-s", "proofread", "--guide", "STILE.md", stdin="a cat"
    )
    assert missing_file_result.exit_code == 2
    assert "cannot read STILE.md" in missing_file_result.stderr


async def test_rules_of_submitted_line_are_merged_with_options(run_cli, client, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "a", "rules": {"max_words": 3}}))
    submit_result = await run_cli(
        "submit", "a.jsonl", "-s", "shorten", "--max-chars", 9, "--banned", "b"
    )

    request = await client.job(submit_result.stdout.strip()).request()
    assert request["rules"] == {"max_chars": 9, "max_words": 3, "banned": ["b"]}
