"""Whatever the model does, a job ends within its bounds, and its error names the bound."""

import random
from contextlib import suppress

import pytest

from redraft import JobFailed
from redraft.editing.steps.instruction_classifier import QUESTIONS
from tests.support.scripted_model import (
    build_completion,
    build_error_response,
    build_review_reply,
    hang_forever,
)
from tests.support.simple_jobs import run_fold
from tests.support.waiting import collect_event_types, wait_for_failure


def reply_truncated(call):
    return build_completion(call.passage[:9], "length")


PARAGRAPHS = [
    f"Part {index} is about a cat. " + "It sat on the mat all day. " * 30 for index in range(6)
]
REPLY_SCRIPTS = [
    lambda call: None,
    lambda call: "Nothing like it, at 99 o'clock.",
    lambda call: call.passage.partition("\n\n")[0].replace("cat", "`dog`"),
    reply_truncated,
    lambda call: "",
    lambda call: build_review_reply(False, "again"),
    lambda call: call.passage.replace("cat", "rat").replace("Part 0", "Part 9"),
]
RULES = [{"max_chars": 700}, {"max_words": 900}, {"banned": ["mat"]}, {"glossary": {"cat": "rat"}}]
QUESTION_COUNT = len({name for name, _, _ in QUESTIONS.values()})


async def test_model_that_always_fails_is_called_max_attempts_times(worker, client, model):
    model.script = lambda _: build_error_response(500)
    job = await client.fold("a text", ["fix"], max_attempts=2)

    assert (await wait_for_failure(job)).code == "model_error"
    assert len(model.calls) == 2
    assert await collect_event_types(job) == ["started", "retry", "finished"]


async def test_job_timeout_ends_the_job_and_its_call(worker, client, model):
    model.queue_replies(None, hang_forever)
    job = await client.fold("a text", ["a -> the", "fix"], timeout=1.5)

    assert (await wait_for_failure(job)).code == "timeout"
    assert await collect_event_types(job) == ["started", "revision", "finished"]
    await model.wait_until(lambda: model.in_flight_count == 0)


async def test_token_budget_prevents_the_call_that_would_exceed_it(worker, client, model):
    model.script = lambda call: build_completion(call.passage, usage={"prompt_tokens": 450})
    job = await client.fold("a text", ["one", "two", "three", "four"], token_budget=1000)

    with pytest.raises(JobFailed) as error_info:
        await job.result()
    assert error_info.value.result.error.code == "token_budget"
    assert error_info.value.result.usage.tokens == 900
    assert all(call.body["max_tokens"] < 1000 for call in model.calls)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("max_depth", 3),
        ("max_attempts", 3),
        ("timeout", 61),
        ("token_budget", 5001),
        ("model", "x"),
    ],
)
async def test_request_above_a_worker_limit_is_rejected_before_any_call(
    start_worker, client, model, field, value
):
    await start_worker(
        REDRAFT_MAX_DEPTH=2, REDRAFT_MAX_ATTEMPTS=2, REDRAFT_MAX_TIMEOUT=60, REDRAFT_MAX_TOKENS=5000
    )
    failure = await wait_for_failure(await client.fold("a text", ["fix"], **{field: value}))

    assert failure.code == "invalid_request"
    assert failure.message.startswith(field)
    assert not model.calls
    assert (await run_fold(client, "a text", ["fix"])).status == "done"


@pytest.mark.parametrize("seed", range(48))
async def test_call_count_never_exceeds_the_documented_formula(worker, client, model, seed):
    rng = random.Random(seed)
    rules = None if seed < 24 else rng.choice(RULES) | rng.choice(RULES)
    scripts = rng.sample(REPLY_SCRIPTS, rng.randint(1, 3))
    model.script = lambda call: (
        rng.choice(scripts)(call) if call.passage or call.kind == "question" else None
    )
    segment_count = rng.choice([1, 2, 6])
    max_attempts, depth = rng.randint(1, 3), rng.randint(1, 3)
    has_custom_instruction = rng.random() < 0.5
    text = "\n\n".join(PARAGRAPHS[:segment_count])
    options = {"max_attempts": max_attempts, "rules": rules}
    if seed % 2:
        criteria = "no cats" if has_custom_instruction else None
        job = await client.refine(text, criteria, max_depth=depth, **options)
        pass_count = 2 * depth + 1
    else:
        step = "tidy it" if has_custom_instruction else "formal"
        job = await client.fold(text, [step] * depth, **options)
        pass_count = depth
    with suppress(JobFailed):
        await job.result()

    prompt_count = pass_count * segment_count + (QUESTION_COUNT if has_custom_instruction else 0)
    # Each split follows one truncated call, and adds at most one segment.
    split_count = 0
    if reply_truncated in scripts:
        split_count = sum(len(call.passage) > 200 for call in model.calls)
    assert rules or model.calls
    assert len(model.calls) <= max_attempts * (prompt_count + split_count) + split_count


async def test_refine_that_is_never_approved_makes_the_maximum_call_count(worker, client, model):
    draft_names = iter("abc")

    def reject_every_draft(call):
        if call.kind == "review":
            return build_review_reply(False, "again")
        return f"This is draft {next(draft_names)}."

    model.script = reject_every_draft
    result = await (await client.refine("This is draft o.", max_depth=3, max_attempts=1)).result()

    assert result.usage.calls == 7
