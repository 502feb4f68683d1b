"""Jobs against a real model, which `make test-model` starts."""

import os

import pytest

from tests.support.waiting import wait_for_failure

pytestmark = pytest.mark.model


@pytest.fixture
def environment_variables(redis_server, redis):
    model_variables = {name: os.environ[name] for name in ("OPENAI_BASE_URL", "REDRAFT_MODEL")}
    return {"REDIS_URL": redis_server.url, **model_variables}


async def test_model_fixes_grammar(worker, client):
    result = await (await client.fold("She go to school every days.", ["fix grammar"])).result()

    assert result.text == "She goes to school every day."


async def test_question_is_edited_and_not_answered(worker, client):
    result = await (await client.fold("what is the capitol of france?", ["fix grammar"])).result()

    assert result.text == "What is the capital of France?"


async def test_refine_ends_with_a_verdict(worker, client):
    job = await client.refine("Me and him goes to the store.", "correct grammar", max_depth=1)

    assert (await job.result()).approved in (True, False)


async def test_result_satisfies_a_limit_and_a_glossary(worker, client):
    text = "This steel bottle keeps your drinks cold all day, and it fits in any cup holder."
    rules = {"max_chars": 70, "glossary": {"bottle": "flask"}}
    result = await (await client.fold(text, ["shorten"], rules=rules)).result()

    assert len(result.text) <= 70 and "flask" in result.text


async def test_prompt_truncated_by_the_server_fails_as_too_long(worker, client):
    text = " ".join(f"Sentence {number} is about something else." for number in range(700))
    step = {"instruction": "summarise in one sentence", "scope": "document", "length": "shorter"}

    assert (await wait_for_failure(await client.fold(text, [step]))).code == "too_long"


async def test_error_names_an_unknown_model(run_cli):
    cli_result = await run_cli("edit", "-s", "fix", stdin="a text", REDRAFT_MODEL="absent")

    assert cli_result.exit_code == 2
    assert "'absent' was not found" in cli_result.stderr


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_agent_calls_actions_through_both_apis(start_worker, client, api, stream):
    await start_worker(REDRAFT_APPS="examples.cart:app", REDRAFT_TOOL_API=api)
    result = await (await client.agent("Add 3 apples.", app="cart", stream=stream)).result()

    assert (result.stop_reason, result.state) == ("completed", {"items": {"apples": 3}})
