"""The `redraft_fleet` fixture, as a user's tests use it."""

import pytest
from standardwebhooks.webhooks import Webhook

from redraft import Client, JobFailed
from redraft.testing import Act


async def test_default_client_uses_the_fleet_and_no_configured_url_is_called(
    redraft_fleet, write_config_file, second_model, monkeypatch
):
    monkeypatch.setenv("CMS_SECRET", secret := "whsec_c2VjcmV0")
    config_path = write_config_file(
        big={"base_url": second_model.url, "api_key_env": "NOT_SET"},
        pipelines={"p": {"steps": ["proofread"], "model": "big", "webhook": "cms", "max_cost": 1}},
        webhooks={"cms": {"url": second_model.url, "secret_env": "CMS_SECRET"}},
    )

    async def correct_typo(call):
        return call.passage.replace("teh", "the")

    fleet = redraft_fleet(correct_typo, config=config_path)
    async with Client() as client:
        await client.fold("See teh mug.", pipeline="p")
    webhook_post = fleet.next_webhook()

    assert Webhook(secret).verify(webhook_post.body, webhook_post.headers) == webhook_post.json()
    assert webhook_post.webhook == "cms"
    assert webhook_post.json()["data"]["result"]["text"] == "See the mug."
    assert not second_model.calls


def test_review_and_permits_arguments_determine_review_and_question_replies(redraft_fleet):
    fleet = redraft_fleet(
        lambda call: call.passage.replace(" It is big.", "").replace("best", "fine"),
        review=lambda call: "Drop the hype." if "best" in call.passage else None,
        permits=["removes_content"],
    )

    assert fleet.client.refine("The best mug.", "no hype").result().text == "The fine mug."
    assert [call.kind for call in fleet.calls] == ["review", "edit", "review"]
    assert fleet.client.fold("A mug. It is big.", ["trim it"]).result().text == "A mug."


@pytest.mark.parametrize("stream", [False, True])
def test_model_function_can_call_an_action(redraft_fleet, stream):
    fleet = redraft_fleet(lambda call: call.result or Act("replace", old="cat", new="dog"))
    result = fleet.client.agent("A dog, please.", state={"text": "a cat"}, stream=stream).result()

    assert (result.state, result.text) == ({"text": "a dog"}, "Replaced 1.")


def test_keyword_arguments_become_worker_settings(redraft_fleet):
    fleet = redraft_fleet(max_text_bytes=3)

    with pytest.raises(JobFailed, match="over the limit of 3"):
        fleet.client.fold("a cat", ["proofread"]).result()
