"""Refine jobs, through the queue and a worker."""

import pytest

from tests.support.scripted_model import build_review_reply
from tests.support.waiting import collect_event_types, wait_for_failure

pytestmark = pytest.mark.usefixtures("worker")


async def test_text_approved_by_the_first_review_costs_one_call(client, model):
    result = await (await client.refine("A fine text.", "no hype")).result()

    assert (result.stop_reason, result.approved, result.text) == ("approved", True, "A fine text.")
    assert len(model.calls) == 1


async def test_review_prompt_has_the_original_the_draft_and_the_criteria(client, model):
    model.queue_replies(
        build_review_reply(False, "less hype"), "The best tool there is.", build_review_reply(True)
    )
    job = await client.refine("The very best tool there is.", "sober tone")

    assert (await job.result()).text == "The best tool there is."
    assert "less hype" in model.calls[1].prompt
    review_call = model.calls[2]
    assert review_call.passage == "The best tool there is."
    assert "The very best tool there is." in review_call.prompt
    assert "sober tone" in review_call.prompt


async def test_refine_without_approval_ends_on_a_review_at_max_depth(client, model):
    draft_names = iter("abc")
    model.script = lambda call: (
        build_review_reply(False, "again")
        if call.kind == "review"
        else f"This is draft {next(draft_names)}."
    )
    job = await client.refine("This is draft o.", max_depth=2)
    result = await job.result()

    assert (result.stop_reason, result.approved) == ("max_depth", False)
    assert result.text == "This is draft b."
    assert (await collect_event_types(job))[1:-1] == [
        "review",
        "revision",
        "review",
        "revision",
        "review",
    ]


async def test_repeated_draft_ends_refine_as_converged(client, model):
    rejection = build_review_reply(False, "again")
    model.queue_replies(rejection, "This is draft b.", rejection, "This is draft a.")
    result = await (await client.refine("This is draft a.")).result()

    assert (result.stop_reason, result.approved, result.usage.calls) == ("converged", False, 4)


@pytest.mark.parametrize(
    "reply", ["YES, but...", '{"approved": "yes"}', '{"feedback": "approved"}']
)
async def test_malformed_verdict_fails_the_job(client, model, reply):
    model.script = lambda _: reply
    error = await wait_for_failure(await client.refine("A text."))

    assert error.code == "check_failed"
    assert "verdict" in error.message


async def test_verdict_is_parsed_if_the_server_ignores_the_response_format(client, model):
    model.queue_replies(
        f"<think>{build_review_reply(False)}</think>Sure:\n```json\n{build_review_reply(True)}\n```"
    )

    assert (await (await client.refine("A text.")).result()).approved is True
