"""Rules in the refine stage, where they are checked before any model review."""

import pytest

from tests.support.rule_texts import LONG_DESCRIPTION, SHORT_DESCRIPTION, build_long_text
from tests.support.scripted_model import build_review_reply
from tests.support.waiting import wait_for_failure


async def test_rules_without_criteria_need_no_model_review(worker, client, model):
    rules = {"max_chars": 70, "banned": ["sturdy"]}
    valid_result = await (await client.refine(SHORT_DESCRIPTION, rules=rules)).result()
    assert (valid_result.stop_reason, valid_result.usage.calls) == ("approved", 0)

    model.queue_replies(LONG_DESCRIPTION.replace("sturdy ", ""), SHORT_DESCRIPTION)
    job = await client.refine(LONG_DESCRIPTION, rules=rules)
    result = await job.result()

    assert (result.text, result.stop_reason) == (SHORT_DESCRIPTION, "approved")
    assert [call.kind for call in model.calls] == ["edit", "edit"]
    assert [event.feedback for event in await job.log() if event.type == "review"] == [
        "the text has 89 characters, over the limit of 70\n“sturdy” is banned",
        "the text has 82 characters, over the limit of 70",
        "",
    ]
    assert "“sturdy” is banned" in model.calls[0].prompt


async def test_model_reviews_only_drafts_without_violations(worker, client, model):
    model.queue_replies(SHORT_DESCRIPTION, build_review_reply(True))
    result = await (
        await client.refine(LONG_DESCRIPTION, "no hype", rules={"max_chars": 70})
    ).result()

    assert result.text == SHORT_DESCRIPTION
    assert [call.passage for call in model.get_calls("review")] == [SHORT_DESCRIPTION]


async def test_final_violation_fails_refine_unless_partial(worker, client):
    rules = {"banned": ["sturdy"]}
    error = await wait_for_failure(await client.refine(LONG_DESCRIPTION, rules=rules))
    assert error.message.startswith("refine: banned check: “sturdy” is banned")

    result = await (await client.refine(LONG_DESCRIPTION, rules=rules, partial=True)).result()
    assert (result.approved, [notice.text for notice in result.unedited]) == (False, ["sturdy"])


async def test_revision_sends_only_violating_section_and_rejects_other_removals(
    worker, client, model
):
    text = build_long_text("It is a cheap mill. Visitors may climb the tower on Sundays.")
    unrelated_sentence = "Visitors may climb the tower on Sundays."
    model.queue_replies(
        lambda call: call.passage.replace("cheap", "plain").replace(unrelated_sentence, ""),
        lambda call: call.passage.replace("cheap", "plain"),
    )
    result = await (await client.refine(text, rules={"banned": ["cheap"]})).result()

    assert result.text == text.replace("cheap", "plain")
    assert ["cheap" in call.passage for call in model.calls] == [True, True]


async def test_refine_reverts_to_last_draft_without_violations(worker, client, model):
    model.script = lambda call: (
        build_review_reply(False, "say more") if call.kind == "review" else LONG_DESCRIPTION
    )
    result = await (
        await client.refine(SHORT_DESCRIPTION, "vivid", rules={"max_chars": 70})
    ).result()

    assert (result.text, result.approved) == (SHORT_DESCRIPTION, False)
    assert "reverted, because the text has 89 characters" in result.unedited[0].reason


@pytest.mark.parametrize("rules", [{"banned": ["sturdy"]}, {"max_chars": 70}])
async def test_refine_uses_all_attempts_and_retried_job_gets_new_ones(worker, client, model, rules):
    await wait_for_failure(job := await client.refine(LONG_DESCRIPTION, rules=rules, cache=True))
    assert len(model.calls) == 3
    model.queue_replies(SHORT_DESCRIPTION)

    assert (await (await job.retry()).result()).text == SHORT_DESCRIPTION
