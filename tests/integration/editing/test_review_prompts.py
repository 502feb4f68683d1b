"""Which version of the text the review after a fold shows as the original."""

from redraft import Plugin
from tests.support.rule_texts import build_long_text


async def test_review_prompt_has_request_text_as_original(worker, client, model):
    await (await client.fold("a cat sleeps", ["cat -> dog"], refine={})).result()

    (review,) = model.get_calls("review")
    assert review.passage == "a dog sleeps"
    assert "<original>\na cat sleeps" in review.prompt
    assert "cat -> dog" in review.prompt


async def test_each_section_is_reviewed_with_its_own_source(worker, client, model):
    await (
        await client.fold(build_long_text(), ["slowly -> very-slowly-indeed"], refine={})
    ).result()

    reviews = model.get_calls("review")
    assert len(reviews) > 1
    for review in reviews:
        assert (
            f"<original>\n{review.passage.replace('very-slowly-indeed', 'slowly')}\n<"
            in review.prompt
        )


async def test_review_prompt_omits_text_removed_by_redaction_or_plugin(start_worker, client, model):
    plugin = Plugin()

    @plugin.step
    def remove_password(text):
        return text.replace("hunter2", "it")

    await start_worker(plugin)
    model.queue_replies(lambda call: call.passage.replace("Ida Novak", "[NAME]"))
    await (await client.fold("Ask Ida Novak today.", ["redact"], refine={})).result()
    await (
        await client.fold(
            "a cat has hunter2", [{"use": "remove_password"}, "cat -> dog"], refine={}
        )
    ).result()

    assert "Ida" not in model.get_calls("review")[0].prompt
    assert not any("hunter2" in call.prompt for call in model.calls)
    late_removal_job = await client.fold(
        "a cat has hunter2", ["cat -> dog", {"use": "remove_password"}], refine={}
    )
    await late_removal_job.result()
    assert "<original>\na cat has …" in model.calls[-1].prompt
