"""The private worker of `redraft edit` uses a fallback, and does not wait for an outage to end."""

from tests.support.providers import reply_unavailable


async def test_edit_uses_the_fallback_and_fails_if_that_is_also_down(
    write_config_file, run_cli, model, second_model
):
    write_config_file(scripted={"fallback": "spare"}, spare={"base_url": second_model.url})
    model.script = reply_unavailable
    assert (await run_cli("edit", "-s", "cat -> dog", stdin="a cat")).stdout.strip() == "a dog"

    second_model.script = reply_unavailable
    outcome = await run_cli("edit", "-s", "cat -> dog", stdin="a cat")
    assert outcome.exit_code == 2
    assert "model_unreachable" in outcome.stderr
