"""How the model is asked to satisfy a plugin's check."""

from redraft import Finding, Plugin
from tests.support import plugins
from tests.support.rule_texts import SHORT_DESCRIPTION


async def test_text_added_to_satisfy_check_is_doubt(start_worker, client, model):
    plugin = Plugin()

    @plugin.check
    def require_warning(source, edited):
        return [] if "dishwasher" in edited else [Finding("say that it is not for the dishwasher")]

    await start_worker(plugin)
    model.queue_replies(None, f"{SHORT_DESCRIPTION} Keep it out of the dishwasher.")
    result = await (
        await client.fold(SHORT_DESCRIPTION, ["formal"], rules={"checks": ["require_warning"]})
    ).result()

    assert result.text == f"{SHORT_DESCRIPTION} Keep it out of the dishwasher."
    assert [doubt.check for doubt in result.doubts] == ["invented"]
    assert "say that it is not for the dishwasher" in model.calls[1].prompt


async def test_remark_that_check_does_not_require_is_removed(start_worker, client, model):
    await start_worker(plugins.plugin)
    model.queue_replies(None, "Our mug is big. I removed the exclamation mark as requested.")
    job = await client.fold("Our mug is big!", ["proofread"], rules={"checks": ["no_shouting"]})
    result = await job.result()

    assert (result.text, result.doubts, len(model.calls)) == ("Our mug is big.", [], 2)


async def test_reply_to_check_violation_is_not_cached_for_other_jobs(start_worker, client, model):
    await start_worker(plugins.plugin)
    model.queue_replies(None, "Our mug is big.")
    for rules, expected_text in (
        ({"checks": ["no_shouting"]}, "Our mug is big."),
        (None, "Our mug is big!"),
    ):
        job = await client.fold("Our mug is big!", ["proofread"], rules=rules, cache=True)
        assert (await job.result()).text == expected_text


async def test_check_hint_is_in_first_prompt(start_worker, client, model):
    plugin = Plugin()

    @plugin.check(hint="name the shop")
    def require_shop_name(source, edited):
        return []

    await start_worker(plugin)
    await (
        await client.fold(SHORT_DESCRIPTION, ["formal"], rules={"checks": ["require_shop_name"]})
    ).result()

    assert "name the shop" in model.calls[0].prompt
