"""A link to a job that redacts shows nothing from before its last redacting step."""

import json
import re
from typing import Annotated

import pytest

from redraft.protocol.field_declarations import Affects
from redraft.protocol.requests import REQUEST_CLASSES, RefineRequest
from redraft.web.link_redaction import filter_request_fields
from tests.support.waiting import wait_for_failure

PERSONAL_DATA = re.compile("ida|novak", re.IGNORECASE)
TEXT = "Ask Ida Novak about teh 30 boxes.\n\nWe have teh list."
REQUEST = {
    "kind": "fold",
    "text": TEXT,
    "guide": "Be kind to Ida Novak",
    "changes": True,
    "metadata": {"redraft_file": {"name": "Ida Novak.md"}, "ticket": 7},
}


def edit_passage(call):
    if call.kind != "edit":
        return None
    if "[NAME]" in call.prompt.partition("<passage>")[0]:
        return call.passage.replace("Ida Novak", "[NAME]")
    # The changed number leaves the sentence unedited, with a notice that quotes it.
    return call.passage.replace("teh", "the").replace("Novak about the 30", "Novak about the 40")


async def read_link_responses(http, job, event_count):
    """Return the body of every route that the job's link permits, by its path and query."""
    link = await (await http.post(f"/v1/jobs/{job.id}/link")).json()
    prefix, _, query = link["job"].partition("?")
    sequence_numbers = range(1, event_count + 1)
    paths = ["?", "/plan?", "/proof?", "/events?"]
    paths += [f"/events?after={seq}&" for seq in sequence_numbers]
    paths += [f"/diff?before={seq}&after={event_count - 1}&" for seq in sequence_numbers]
    return {path: await (await http.get(f"{prefix}{path}{query}")).text() for path in paths}


def assert_no_personal_data(bodies):
    messages = {path: body.replace("invalid", "") for path, body in bodies.items()}
    assert {path: body for path, body in messages.items() if PERSONAL_DATA.search(body)} == {}


@pytest.mark.parametrize("uses_pipeline", [False, True])
async def test_link_starts_at_the_redacted_revision(
    http, client, model, start_worker, write_config_file, uses_pipeline
):
    first_step = {"instruction": "formal", "rules": {"banned": ["Miss Novak"]}}
    steps = [first_step, "redact", "proofread"]
    write_config_file(pipelines={"clean": {"steps": steps}})
    model.script = edit_passage
    await start_worker()
    job = await client.submit(
        REQUEST | ({"pipeline": "clean"} if uses_pipeline else {"steps": steps})
    )
    result = await job.result()
    assert "Ida Novak" in result.unedited[0].text

    bodies = await read_link_responses(http, job, len(await job.log()))

    assert_no_personal_data(bodies)
    linked_result = json.loads(bodies["?"])["result"]
    assert (linked_result["text"], linked_result["metadata"]["ticket"]) == (result.text, 7)
    assert re.findall(r'"n":(\d)', bodies["/events?"]) == ["2", "3"]
    (passage,) = json.loads(bodies["/proof?"])["passages"]
    assert passage["text"] == "Ask [NAME] about teh 30 boxes.\n\nWe have the list."
    assert [change["after"] for change in passage["changes"]] == ["the"]
    assert json.loads(bodies["/plan?"])["redacts"]
    assert "Ida Novak" in await (await http.get(f"/v1/jobs/{job.id}/events")).text()


def test_private_field_that_only_a_refine_request_has_is_hidden(monkeypatch):
    class ExtendedRefineRequest(RefineRequest):
        new_field: Annotated[str, Affects.OUTPUT] = ""

    monkeypatch.setitem(REQUEST_CLASSES, "refine", ExtendedRefineRequest)
    visible_fields = {"kind": "refine", "pipeline": "clean"}

    assert filter_request_fields(visible_fields | {"new_field": TEXT}, 1) == visible_fields


async def test_link_to_a_failed_redaction_shows_no_text(http, client, model, worker):
    model.script = lambda call: call.passage.replace("Ida Novak", "Ida Novak 7")
    text = json.dumps({"Ida Novak": "Ask Ida Novak at ida@example.org."})
    job = await client.submit(REQUEST | {"text": text, "format": "json", "steps": ["redact"]})
    assert "Ida Novak" in (await wait_for_failure(job)).breaches[0].place

    bodies = await read_link_responses(http, job, len(await job.log()))

    assert_no_personal_data(bodies)
    assert json.loads(bodies["?"])["result"]["error"].keys() == {"code", "message", "breaches"}
    assert json.loads(bodies["?"])["result"]["error"]["code"] == "check_failed"
