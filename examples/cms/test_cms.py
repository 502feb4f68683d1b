"""The service against a real worker and Redis, whose model is the function `edit_passage`."""

import json
import threading
from collections.abc import Iterator

import pytest
from cms.app import app
from cms.plugin import plugin
from fastapi.testclient import TestClient

from redraft.testing import Call, Posted

FERNPEAK = {"Cookie": "key=fernpeak-demo-key"}
VOLTWICK = {"Cookie": "key=voltwick-demo-key"}
TIMEOUT_SECONDS = 60  # Only a failing test waits this long.


def edit_passage(call: Call) -> str:
    """Fix one typo, and apply each of two rules that `call.prompt` contains."""
    text = call.passage.replace("teh", "the")
    if "rucksack" in call.prompt:
        text = text.replace("backpack", "rucksack")
    if "call the product “Ridge Bottle”" in call.prompt:
        text = text.replace("It ", "The Ridge Bottle ")
    return text


@pytest.fixture
def model_enabled_event() -> threading.Event:
    """Return an event that blocks the model's replies while cleared."""
    model_enabled_event = threading.Event()
    model_enabled_event.set()
    return model_enabled_event


@pytest.fixture
def fleet(redraft_fleet, model_enabled_event):
    def reply_when_enabled(call: Call) -> str:
        assert model_enabled_event.wait(TIMEOUT_SECONDS)
        return edit_passage(call)

    yield redraft_fleet(reply_when_enabled, plugins=[plugin])
    model_enabled_event.set()


@pytest.fixture
def cms(fleet, monkeypatch) -> Iterator[TestClient]:
    """Yield a client for the service. `fleet` starts first, and sets REDIS_URL and CMS_SECRET."""
    monkeypatch.setenv("CMS_DATABASE", ":memory:")
    with TestClient(app, headers=FERNPEAK) as cms:
        yield cms


def save_article(cms: TestClient, text: str, customer_headers: dict[str, str] = FERNPEAK) -> str:
    response = cms.put("/articles/bottle", json={"text": text}, headers=customer_headers)
    return response.raise_for_status().json()["job_id"]


def read_article(cms: TestClient, customer_headers: dict[str, str] = FERNPEAK) -> tuple[str, str]:
    article = cms.get("/articles/bottle", headers=customer_headers).json()
    return article["status"], article["text"]


def deliver_webhook(cms: TestClient, message: Posted) -> None:
    cms.post("/webhooks/redraft", content=message.body, headers=message.headers).raise_for_status()


def read_revisions(cms: TestClient, customer_headers: dict[str, str] = FERNPEAK) -> list[dict]:
    lines = cms.get("/articles/bottle/revisions", headers=customer_headers).text.splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]


def test_pipeline_fills_in_the_price_proofreads_and_applies_the_glossary(cms, fleet):
    save_article(cms, "At {price}, teh Ridge Bottle fits any backpack.")
    assert read_article(cms) == ("editing", "At {price}, teh Ridge Bottle fits any backpack.")

    deliver_webhook(cms, fleet.next_webhook())

    assert read_article(cms) == ("done", "At £24, the Ridge Bottle fits any rucksack.")
    assert read_revisions(cms) == [
        {"n": 1, "text": "At £24, teh Ridge Bottle fits any backpack."},
        {"n": 2, "text": "At £24, the Ridge Bottle fits any backpack."},
        {"n": 3, "text": "At £24, the Ridge Bottle fits any rucksack."},
        {"status": "done", "notes": ""},
    ]


def test_each_customer_has_its_own_style_rules_and_group(cms, fleet):
    save_article(cms, "The cheap Lab Flask costs {price} and fits any backpack.", VOLTWICK)
    message = fleet.next_webhook()
    deliver_webhook(cms, message)

    assert read_article(cms, VOLTWICK) == (
        "done",
        "The cheap Lab Flask costs $12 and fits any backpack.",
    )
    assert message.json()["data"]["group"] == "voltwick"
    assert "American spelling" in fleet.calls[0].guide


def test_plugin_check_adds_the_product_name_and_a_note(cms, fleet):
    save_article(cms, "It keeps tea hot.")
    deliver_webhook(cms, fleet.next_webhook())

    assert read_article(cms) == ("done", "The Ridge Bottle keeps tea hot.")
    assert "Ridge" in cms.get("/articles/bottle").json()["notes"]


def test_failed_job_keeps_the_text_and_stores_the_reason(cms, fleet):
    save_article(cms, "Buy teh cheap Ridge Bottle.")
    deliver_webhook(cms, fleet.next_webhook())

    assert read_article(cms) == ("failed", "Buy teh cheap Ridge Bottle.")
    assert "“cheap” is banned" in cms.get("/articles/bottle").json()["notes"]


def test_retry_by_an_operator_updates_the_article(cms, fleet):
    job_id = save_article(cms, "Buy teh cheap Ridge Bottle.")
    failure_message = fleet.next_webhook()
    deliver_webhook(cms, failure_message)

    fleet.client.job(job_id).retry(partial=True)
    deliver_webhook(cms, fleet.next_webhook())
    deliver_webhook(cms, failure_message)

    assert read_article(cms) == ("done", "Buy the cheap Ridge Bottle.")


def test_duplicate_webhook_message_is_ignored(cms, fleet):
    save_article(cms, "Buy teh Ridge Bottle.")
    message = fleet.next_webhook()
    deliver_webhook(cms, message)
    deliver_webhook(cms, message)

    assert read_article(cms) == ("done", "Buy the Ridge Bottle.")


def test_late_webhook_message_does_not_overwrite_a_newer_text(cms, fleet):
    save_article(cms, "Buy teh Ridge Bottle.")
    late_message = fleet.next_webhook()
    save_article(cms, "Fill teh Ridge Bottle.")

    deliver_webhook(cms, late_message)
    assert read_article(cms) == ("editing", "Fill teh Ridge Bottle.")
    deliver_webhook(cms, fleet.next_webhook())
    deliver_webhook(cms, late_message)
    assert read_article(cms) == ("done", "Fill the Ridge Bottle.")


def test_saving_again_cancels_the_earlier_job(cms, fleet, model_enabled_event):
    model_enabled_event.clear()
    previous_job_id = save_article(cms, "Buy teh Ridge Bottle.")
    save_article(cms, "Fill teh Ridge Bottle.")
    model_enabled_event.set()
    for _ in range(2):
        deliver_webhook(cms, fleet.next_webhook())

    assert fleet.client.job(previous_job_id).peek().status == "cancelled"
    assert read_article(cms) == ("done", "Fill the Ridge Bottle.")


def test_altered_or_unsigned_webhook_message_is_rejected(cms, fleet):
    save_article(cms, "Buy teh Ridge Bottle.")
    message = fleet.next_webhook()
    altered_body = message.body.replace(b"Buy", b"Shun")

    for body, headers in [(altered_body, message.headers), (message.body, {})]:
        assert cms.post("/webhooks/redraft", content=body, headers=headers).status_code == 401
    assert read_article(cms) == ("editing", "Buy teh Ridge Bottle.")


def test_customer_can_access_only_its_own_articles(cms):
    save_article(cms, "Buy the Ridge Bottle.")

    for path in ("/articles/bottle", "/articles/bottle/revisions"):
        assert cms.get(path, headers=VOLTWICK).status_code == 404
        assert cms.get(path, headers={"Cookie": "key=wrong"}).status_code == 401
    assert cms.put("/articles/tent", json={"text": "Mine."}, headers=VOLTWICK).status_code == 404

    save_article(cms, "Buy the Lab Flask.", VOLTWICK)  # Both have a product with this SKU.
    assert read_revisions(cms, VOLTWICK)[0]["text"] == "Buy the Lab Flask."
    assert read_revisions(cms)[0]["text"] == "Buy the Ridge Bottle."


def test_revision_stream_reports_the_stored_status_after_the_job_is_deleted(cms, fleet):
    job_id = save_article(cms, "Buy teh Ridge Bottle.")
    deliver_webhook(cms, fleet.next_webhook())
    fleet.client.job(job_id).delete()

    assert read_revisions(cms) == [{"status": "done", "notes": ""}]
