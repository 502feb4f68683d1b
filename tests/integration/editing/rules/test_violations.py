"""How a job reports violations of its rules, and how invalid rules are rejected."""

import pytest

from redraft import InvalidRequest
from tests.support.rule_texts import LONG_DESCRIPTION, SHORT_DESCRIPTION
from tests.support.waiting import wait_for_failure


@pytest.mark.parametrize(
    ("rules", "check"),
    [
        ({"max_chars": 70}, "max_chars"),
        ({"max_words": 9}, "max_words"),
        ({"banned": ["Sturdy"]}, "banned"),
        ({"glossary": {"bottle": "flask"}}, "glossary"),
        ({"max_chars": 70, "banned": ["sturdy"]}, "banned"),
    ],
)
async def test_remaining_violation_fails_job_unless_partial(worker, client, model, rules, check):
    error = await wait_for_failure(await client.fold(LONG_DESCRIPTION, ["shorten"], rules=rules))

    assert (error.code, len(model.calls)) == ("check_failed", 3)
    assert f"step 1: {check} check" in error.message
    assert error.breaches[0].check == check
    result = await (
        await client.fold(LONG_DESCRIPTION, ["shorten"], rules=rules, partial=True)
    ).result()
    assert result.text == LONG_DESCRIPTION
    assert {notice.check for notice in result.unedited} == set(rules)


async def test_sentence_removed_for_rule_is_quoted_in_doubt(worker, client, model):
    model.script = lambda _: "The mug is big."
    for rules in ({"banned": ["guaranteed"]}, {"max_chars": 30}):
        job = await client.fold("The mug is big. Joy is guaranteed.", ["proofread"], rules=rules)
        result = await job.result()
        assert result.text == "The mug is big."
        assert "left out “Joy is guaranteed.”" in result.doubts[0].reason


async def test_dry_run_counts_rule_prompts_and_no_model_review(worker, client):
    async def get_estimate(kind, text, **fields):
        job = await client.submit({"kind": kind, "text": text, "dry_run": True, **fields})
        return (await job.result()).estimate

    rules = {"max_chars": 70}
    without_rules, with_rules = [
        await get_estimate("fold", LONG_DESCRIPTION, steps=["shorten"], rules=option)
        for option in (None, rules)
    ]

    assert with_rules.input_tokens > without_rules.input_tokens
    assert [
        (await get_estimate("refine", text, rules=rules)).calls
        for text in (SHORT_DESCRIPTION, LONG_DESCRIPTION)
    ] == [0, 1]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rules": {"max_chars": 0}}, "rules.max_chars"),
        ({"rules": {"banned": "cheap"}}, "rules.banned"),
        ({"rules": {"banned": [" "]}}, "rules.banned.0"),
        ({"rules": {"max_length": 3}}, "unknown field 'rules.max_length'"),
        ({"steps": [{"use": "a", "instruction": "b"}]}, "one of instruction and use"),
        ({"steps": [{"use": "a", "model": "b"}]}, "model must not be set with use"),
        ({"steps": []}, "must not be empty unless"),
    ],
)
async def test_invalid_rule_or_step_is_rejected_with_field_name(client, fields, message):
    with pytest.raises(InvalidRequest, match=message):
        await client.submit({"text": "a cat", "steps": ["proofread"]} | fields)
