"""The diagnostics of `redraft doctor`."""

import json

from aiohttp import web

from redraft.config.settings import DEFAULT_OPENAI_MODEL
from tests.support.scripted_model import build_completion, build_error_response, build_review_reply
from tests.support.tools import build_tool_call_reply


def reply_correctly(call):
    """Return the reply that passes the diagnostic which `call` belongs to."""
    if "tools" in call.body:
        if call.messages[-1]["role"] == "user":
            return build_tool_call_reply(("count_stock", {"product": "mug"}))
        return "Twelve."
    if call.kind == "review":
        return build_review_reply(False, "Fix the spelling.")
    return call.passage.replace("tomorow", "tomorrow")


def parse_diagnostics(result):
    """Return the JSON lines of `result` by their subject and check."""
    return {(line["subject"], line["check"]): line for line in result.json_lines}


async def test_doctor_reports_a_verdict_for_each_check_of_each_model(
    write_config_file, run_cli, model, second_model
):
    write_config_file(
        scripted={"price": {"input": 1, "output": 5}}, incapable={"base_url": second_model.url}
    )
    model.script = reply_correctly
    result = await run_cli("doctor", "--json")
    diagnostics = parse_diagnostics(result)

    assert result.exit_code == 0
    for check in ("edit", "review", "tool call", "price"):
        assert diagnostics["scripted", check]["verdict"] == "ok"
        assert diagnostics["incapable", check]["verdict"] == "advice"
    assert "appendonly" in str([line for line in result.json_lines if line["subject"] == "Redis"])


async def test_failed_diagnostic_names_the_setting_to_change(
    write_config_file, run_cli, model, second_model, tmp_path
):
    write_config_file(keyed={"base_url": second_model.url, "api_key_env": "SECOND_KEY"})
    model.script = lambda _: build_error_response(404, "no such model")
    second_model.script = lambda _: build_error_response(401, "sk-secret is wrong")
    unreachable_url = f"unix://{tmp_path}/missing.sock"
    result = await run_cli(
        "doctor",
        "--json",
        SECOND_KEY="sk-secret",
        REDIS_URL=unreachable_url,
        REDRAFT_TRUST_DIRECTORY=1,
    )
    diagnostics = parse_diagnostics(result)

    assert (result.exit_code, diagnostics["Redis", "server"]["verdict"]) == (2, "failed")
    assert "REDRAFT_MODEL" in diagnostics["scripted", "edit"]["detail"]
    assert "SECOND_KEY" in diagnostics["keyed", "edit"]["detail"]
    assert "sk-secret" not in result.stdout + result.stderr


async def test_empty_edit_fails_and_a_model_alias_needs_a_price(
    write_config_file, run_cli, model, second_model
):
    def reply_with_another_model_name(call):
        reply = reply_correctly(call)
        if isinstance(reply, str):
            reply = build_completion(reply)
        return web.json_response(json.loads(reply.text) | {"model": DEFAULT_OPENAI_MODEL})

    write_config_file(empty={"base_url": second_model.url})
    model.script, second_model.script = reply_with_another_model_name, lambda _: ""
    result = await run_cli("doctor", "--json")

    assert (result.exit_code, parse_diagnostics(result)["empty", "edit"]["verdict"]) == (
        2,
        "failed",
    )
    assert "set price" in parse_diagnostics(result)["scripted", "price"]["detail"]
