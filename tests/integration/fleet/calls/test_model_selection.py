"""Which of a fleet's models serves each step, review and attempt."""

import pytest

from tests.support.providers import reply_unavailable
from tests.support.scripted_model import build_review_reply
from tests.support.simple_jobs import CAT_REQUEST, collect_revision_models, run_fold, run_job
from tests.support.waiting import wait_for_failure, wait_for_first_event, wait_until


async def test_steps_and_reviews_use_the_models_that_they_name(
    write_config_file, start_worker, client, model, second_model
):
    write_config_file(strong={"model": "large", "base_url": second_model.url, "extra": {"seed": 7}})
    await start_worker()
    second_model.queue_replies(None, build_review_reply(False, "fox -> owl"))
    steps = ["cat -> dog", {"instruction": "dog -> fox", "model": "strong"}]
    job = await client.fold("a cat", steps, refine={"model": "strong"})

    assert (await job.result()).text == "a owl"
    assert await collect_revision_models(job) == [["scripted"], ["strong"], ["scripted"]]
    assert [call.kind for call in second_model.calls] == ["edit", "review", "review"]
    assert {(call.body["model"], call.body["seed"]) for call in second_model.calls} == {
        ("large", 7)
    }
    assert not model.get_calls("review")


@pytest.mark.parametrize(
    ("fields", "expected_field_name"),
    [
        ({"steps": ["a", {"instruction": "b", "model": "absent"}]}, "steps"),
        ({"steps": ["a"], "refine": {"model": "absent"}}, "refine.model"),
        ({"kind": "refine", "review_model": "absent"}, "review_model"),
    ],
)
async def test_unknown_model_is_rejected_before_any_call(
    worker, client, model, fields, expected_field_name
):
    failure = await wait_for_failure(await client.submit({"text": "a text", **fields}))

    assert (failure.code, model.calls) == ("invalid_request", [])
    assert failure.message.startswith(expected_field_name)


async def test_each_model_has_its_own_rate_limiter_and_circuit_breaker(
    write_config_file, start_worker, client, model, second_model
):
    write_config_file(second={"base_url": second_model.url, "rpm": 1200})
    model.script = reply_unavailable
    await start_worker()
    paused_job = await client.fold("a text", ["fix"])
    await wait_for_first_event(paused_job, "waiting")

    assert (await run_job(client, CAT_REQUEST, model="second")).text
    limiters = (await client.status()).limiters
    assert (limiters["second"].rpm, limiters["scripted"].rpm) == (1200, None)
    assert (await paused_job.status()).reason == "outage"


async def test_job_waits_for_the_model_of_its_next_step(
    write_config_file, start_worker, client, model, second_model
):
    write_config_file(second={"base_url": second_model.url})
    second_model.script = reply_unavailable
    await start_worker()
    job = await client.fold("a cat", ["cat -> dog", {"instruction": "a -> one", "model": "second"}])
    await second_model.wait_until(lambda: len(second_model.get_calls("probe")) >= 2)
    assert (await job.status()).reason == "outage"
    second_model.queue_replies()

    assert (await job.result()).text == "one dog"
    assert len(model.calls) == 1


async def test_last_attempt_is_sent_to_the_escalation_model(
    write_config_file, start_worker, client, model, second_model
):
    def fix_typos(call):
        return call.passage.replace("teh", "the")

    write_config_file(scripted={"escalate": "strong"}, strong={"base_url": second_model.url})
    text = "We open teh shop.\n\nIt holds 30 litres in teh tank. The lid is made of steel."
    second_model.script = fix_typos
    model.script = lambda call: fix_typos(call).replace(" The lid is made of steel.", "")
    await start_worker()
    job = await client.fold(text, ["proofread"])
    result = await job.result()

    assert result.text == text.replace("teh", "the")
    assert [call.passage for call in second_model.calls] == [text.split("\n\n")[1]]
    assert (await collect_revision_models(job), result.usage.calls) == ([["scripted", "strong"]], 3)


async def test_only_model_settings_that_affect_replies_invalidate_the_cache(
    write_config_file, start_worker, client, model
):
    async def has_no_workers():
        return not (await client.status()).workers

    cases = [({}, 1), ({"rpm": 600}, 1), ({"reasoning_effort": "high"}, 2)]
    for model_table, expected_call_count in cases:
        write_config_file(scripted=model_table)
        worker = await start_worker()
        await run_fold(client, "a text", ["proofread"], cache=True)
        worker.stop()
        await wait_until(has_no_workers)

        assert len(model.calls) == expected_call_count
