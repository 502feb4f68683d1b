"""The checks of plugins, on in-process workers."""

from redraft import Finding
from tests.support.plugins import create_plugin
from tests.support.plugins import plugin as shared_plugin
from tests.support.waiting import wait_for_failure, wait_for_first_event


async def test_failed_check_causes_retry_and_replaces_model_review(start_worker, client, model):
    await start_worker(shared_plugin)
    rules = {"checks": ["no_shouting"]}
    model.queue_replies("A dog!", "A dog.", "A cat.")
    fold_result = await (await client.fold("A cat!", ["cat -> dog"], rules=rules)).result()
    refine_job = await client.refine("A cat!", rules=rules)

    assert (fold_result.text, (await refine_job.result()).text) == ("A dog.", "A cat.")
    assert "use no exclamation mark" in model.calls[1].prompt
    assert (await wait_for_first_event(refine_job, "review")).feedback == "use no exclamation mark"
    assert not model.get_calls("review")


async def test_check_source_is_step_input_or_request_text(start_worker, client):
    received_arguments = []
    await start_worker(create_plugin(check=lambda *texts: received_arguments.append(texts)))
    rules = {"checks": ["mine"]}
    steps = ["cat -> dog", {"instruction": "dog -> fox", "rules": rules}]
    await (await client.fold("a cat", steps, rules=rules)).result()

    assert received_arguments == [("a dog", "a fox"), ("a cat", "a fox")]


async def test_uncertain_finding_is_doubt_and_invalid_return_value_fails_job(
    start_worker, client, model
):
    return_values = {"a": [Finding("is it true?", text="a", is_certain=False)], "b": ["no"]}
    await start_worker(create_plugin(check=lambda _, edited_text: return_values[edited_text]))
    uncertain_job, invalid_job = [
        await client.fold(text, ["proofread"], rules={"checks": ["mine"]}) for text in return_values
    ]

    (doubt,) = (await uncertain_job.result()).doubts
    assert (doubt.check, doubt.reason, (await uncertain_job.result()).usage.calls) == (
        "mine",
        "is it true?",
        1,
    )
    assert (
        "plugin check 'mine' must return a list of Finding"
        in (await wait_for_failure(invalid_job)).message
    )
