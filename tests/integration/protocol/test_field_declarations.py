"""A request field that declares `Affects.OUTPUT` invalidates stored data with no other change."""

from typing import Annotated

import pytest

from redraft.files.incremental.translation_memory import compute_request_digest
from redraft.files.options import FileOptions
from redraft.files.sources.word import open_word_source
from redraft.protocol.field_declarations import Affects
from redraft.protocol.requests import REQUEST_CLASSES, AgentRequest, FoldRequest
from tests.support.scripted_model import build_error_response
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import wait_for_failure


class ExtendedFoldRequest(FoldRequest):
    new_field: Annotated[str, Affects.OUTPUT] = ""


class ExtendedAgentRequest(AgentRequest):
    new_field: Annotated[str, Affects.OUTPUT] = ""


@pytest.fixture(autouse=True)
def add_new_field(monkeypatch):
    """Make the client and any in-process worker accept `new_field`, as a later release would."""
    monkeypatch.setitem(REQUEST_CLASSES, "fold", ExtendedFoldRequest)
    monkeypatch.setitem(REQUEST_CLASSES, "agent", ExtendedAgentRequest)


async def test_cached_reply_is_reused_only_for_the_same_value(worker, client):
    async def count_calls(**fields):
        job = await client.fold("a cat", ["cat -> dog"], cache=True, **fields)
        return (await job.result()).usage.calls

    assert await count_calls() == 1
    assert await count_calls(new_field="") == 0
    assert await count_calls(new_field="a") == 1
    assert await count_calls(new_field="a") == 0


@pytest.mark.parametrize(("value", "expected_call_count"), [("", 1), ("a", 2)])
async def test_retry_reuses_replies_only_for_the_same_value(
    worker, client, model, value, expected_call_count
):
    model.queue_replies(None, build_error_response(400))
    job = await client.fold("a cat", ["cat -> dog", "dog -> fox"])
    await wait_for_failure(job)
    result = await (await job.retry(new_field=value)).result()

    assert (result.text, result.usage.calls) == ("a fox", expected_call_count)


async def test_agent_retry_with_another_value_does_not_repeat_an_action(worker, client, model):
    model.queue_replies(follow_action_commands, build_error_response(400), "Done.")
    job = await client.agent(format_action_command("insert", text="Hi."))
    await wait_for_failure(job)
    result = await (await job.retry(new_field="a")).result()

    assert (result.state, result.usage.calls) == ({"text": "Hi."}, 1)


def test_translation_record_digest_changes_only_with_a_non_default_value():
    def compute_digest(**fields):
        options = FileOptions({"steps": ["translate:Danish"], **fields}, {}, 1000)
        return compute_request_digest(open_word_source(b"", options))

    assert compute_digest() == compute_digest(new_field="") != compute_digest(new_field="a")
