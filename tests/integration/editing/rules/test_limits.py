"""Jobs with a `max_chars` or `max_words` rule."""

import pytest

from tests.support.rule_texts import LONG_DESCRIPTION, SHORT_DESCRIPTION, build_long_text
from tests.support.waiting import collect_event_types, wait_for_failure


@pytest.mark.parametrize("is_step_rule", [False, True])
async def test_reply_over_limit_is_retried_with_reason(worker, client, model, is_step_rule):
    model.queue_replies(LONG_DESCRIPTION, SHORT_DESCRIPTION)
    rules = {"rules": {"max_chars": 70}}
    step = {"instruction": "shorten"} | (rules if is_step_rule else {})
    job = await client.fold(LONG_DESCRIPTION, [step], **({} if is_step_rule else rules))

    assert (await job.result()).text == SHORT_DESCRIPTION
    first_prompt, second_prompt = (call.prompt for call in model.get_calls("edit"))
    assert "at most 70 characters" in first_prompt
    assert "has 89 characters, over the limit of 70" in second_prompt
    assert await collect_event_types(job) == ["started", "retry", "revision", "finished"]


async def test_retried_job_gets_new_attempts_after_limit_violation(worker, client, model):
    await wait_for_failure(
        job := await client.fold(LONG_DESCRIPTION, ["shorten"], rules={"max_chars": 70})
    )
    model.queue_replies(SHORT_DESCRIPTION)

    assert (await (await job.retry()).result()).text == SHORT_DESCRIPTION
    assert len(model.calls) == 4


async def test_cache_stores_reply_that_met_limit(worker, client, model):
    model.queue_replies(LONG_DESCRIPTION, SHORT_DESCRIPTION)
    for _ in range(2):
        job = await client.fold(LONG_DESCRIPTION, ["shorten"], rules={"max_chars": 70}, cache=True)
        assert (await job.result()).text == SHORT_DESCRIPTION
    assert len(model.calls) == 2


async def test_facts_removed_to_meet_limit_are_doubts(worker, client, model):
    text = "This steel bottle keeps drinks cold. It holds 750 ml, and it fits any cup holder."
    model.queue_replies("This steel bottle keeps drinks cold.")
    result = await (await client.fold(text, ["proofread"], rules={"max_chars": 40})).result()

    assert result.text == "This steel bottle keeps drinks cold."
    assert "750" in result.doubts[0].reason


async def test_uncertain_reply_within_limit_is_preferred(worker, client, model):
    model.queue_replies(SHORT_DESCRIPTION, None)
    text = LONG_DESCRIPTION.replace("take it to", "may roam")
    result = await (await client.fold(text, ["shorten"], rules={"max_chars": 70})).result()

    assert (result.text, [doubt.check for doubt in result.doubts]) == (SHORT_DESCRIPTION, ["hedge"])


async def test_limit_does_not_permit_changed_number(worker, client, model):
    model.script = lambda _: "This bottle holds 500 ml."
    text = "This fine and sturdy steel bottle holds 750 ml of whatever you like."

    error = await wait_for_failure(await client.fold(text, ["shorten"], rules={"max_chars": 40}))
    assert "numbers check" in error.message


async def test_limit_is_divided_among_sections(worker, client, model):
    model.script = lambda call: call.passage.replace(" slowly", "")
    text = build_long_text()
    limit = len(text) - 100
    result = await (await client.fold(text, ["shorten"], rules={"max_chars": limit})).result()

    section_limits = [int(call.prompt.split("at most ")[1].split()[0]) for call in model.calls]
    assert len(section_limits) > 1
    assert limit - 20 < sum(section_limits) <= limit
    assert result.text == text.replace(" slowly", "")


async def test_request_limit_applies_only_to_last_step(worker, client, model):
    model.queue_replies(None, SHORT_DESCRIPTION)
    job = await client.fold(LONG_DESCRIPTION, ["proofread", "shorten"], rules={"max_chars": 70})

    assert (await job.result()).text == SHORT_DESCRIPTION
    assert ["at most" in call.prompt for call in model.calls] == [False, True]


@pytest.mark.parametrize(
    ("text", "format", "reply"),
    [
        (LONG_DESCRIPTION, "markdown", "This sturdy steel bottle keeps your dr"),
        (
            LONG_DESCRIPTION.replace("drinks", "**drinks**"),
            "markdown",
            "This bottle keeps **drinks cold.",
        ),
        (
            f"<p>{SHORT_DESCRIPTION}</p><ul><li>It is light.</li></ul>",
            "html",
            "<ul><li>It is light.",
        ),
    ],
)
async def test_limit_does_not_permit_truncated_text_or_markup(
    worker, client, model, text, format, reply
):
    model.script = lambda _: reply
    job = await client.fold(text, ["proofread"], format=format, rules={"max_chars": 50})

    assert (await wait_for_failure(job)).code == "check_failed"
