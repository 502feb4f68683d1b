"""The routes for jobs, groups and sessions, and their responses to invalid input."""

import json
import re

from tests.support.scripted_model import hang_forever
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.web_server import read_json, read_text

REQUEST = {"kind": "fold", "text": "a cat", "steps": ["cat -> dog", "dog -> fox"]}


async def test_job_is_submitted_read_cancelled_retried_and_deleted(http, worker, model):
    job_id, path = "post/42?é", "/v1/jobs/post%2F42%3F%C3%A9"
    headers = {"Idempotency-Key": job_id}
    model.queue_replies(None, hang_forever)
    for _ in range(2):
        submission_response = await read_json(
            http.post("/v1/jobs", json=REQUEST, headers=headers), 202
        )
        assert submission_response == {"job_id": job_id}
    await read_json(http.post("/v1/jobs", json=REQUEST | {"text": "other"}, headers=headers), 409)
    await model.wait_until(lambda: len(model.calls) == 2)

    assert (await read_json(http.get(f"{path}?wait=0.05")))["result"] is None
    assert (await read_json(http.get("/v1/jobs?status=running")))["jobs"][0]["job_id"] == job_id
    assert "redraft_running_jobs 1.0" in await read_text(http.get("/metrics"))
    assert await read_json(http.post(f"{path}/cancel")) == {"cancelled": True}
    assert (await read_json(http.get(f"{path}/diff?before=1&after=2")))[0]["after"] == "dog"
    submission_response = await read_json(http.post(f"{path}/retry", json={"timeout": 9}), 202)
    successor = await read_json(http.get(f"/v1/jobs/{submission_response['job_id']}?wait=30"))
    assert successor["result"]["text"] == "a fox"
    await read_json(http.delete(path), 204)
    assert (await read_json(http.get(path), 404))["error"]["code"] == "not_found"


async def test_group_is_capped_cancelled_exported_and_retried(http, worker):
    batch = {"requests": [REQUEST | {"group": "g"}] * 2}
    assert (await read_json(http.put("/v1/groups/g/cap", json={"tokens": 0})))["token_cap"] == 0
    await read_json(http.post("/v1/batches", json=batch), 202)

    assert await read_json(http.post("/v1/groups/g/cancel")) == {"cancelled": 2}
    lines = (await read_text(http.get("/v1/groups/g/results"))).splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["cancelled"] * 2
    assert await read_json(http.post("/v1/groups/g/retry?code=cancelled")) == {"retried": 2}


async def test_session_is_created_by_a_turn_and_then_read_and_deleted(http, worker, model):
    model.script = follow_action_commands
    turn = {"app": "document", "message": format_action_command("insert", text="Hi.")}
    job_id = (await read_json(http.post("/v1/sessions/s/turns", json=turn), 202))["job_id"]
    await http.get(f"/v1/jobs/{job_id}?wait=30")

    assert (await read_json(http.get("/v1/sessions/s")))["state"] == {"text": "Hi."}
    assert len(await read_json(http.get("/v1/sessions/s/history?start=-3"))) == 3
    await read_json(http.delete("/v1/sessions/s"), 204)
    await read_json(http.get("/v1/sessions/s"), 404)


async def test_invalid_body_is_rejected_with_its_cause(http):
    async def iter_oversized_body():
        for _ in range(100):
            yield b" " * 100_000

    for body, expected_status, expected_cause in [
        (b"{nope", 422, "not valid JSON"),
        (b"[]", 422, "JSON object"),
        (b"[" * 100_000, 422, "recursion"),
        (json.dumps(REQUEST | {"colour": 1}), 422, "colour"),
        (json.dumps(REQUEST | {"priority": []}), 422, "priority"),
        (json.dumps(REQUEST | {"text": "a" * 3_000_000}), 422, "over the limit"),
        (iter_oversized_body(), 413, "over the limit"),
    ]:
        response = await read_json(http.post("/v1/jobs", data=body), expected_status)
        assert expected_cause in response["error"]["message"]


async def test_invalid_parameter_is_rejected_by_name(http):
    for path in ("/v1/jobs?cursor=x", "/v1/jobs?limit=0", "/v1/jobs/%00", "/v1/jobs/a?wait=x"):
        await read_json(http.get(path), 422)

    response = await read_json(http.get("/v1/jobs?status=held"), 422)
    assert response["error"]["message"].startswith("status: ")


async def test_openapi_document_defines_requests_and_every_referenced_schema(http):
    document = await read_json(http.get("/openapi.json"))
    schemas = document["components"]["schemas"]

    assert {"kind", "steps"} <= set(schemas["FoldRequest"]["properties"])
    published_names = {"Accepted", "Breach", "Mark", "OpenedFile", "Plan", "Problem", "Proof"}
    assert published_names | {"SentFile"} <= set(schemas)
    assert set(re.findall(r'"\$ref": "[^"]*/(\w+)"', json.dumps(document))) <= set(schemas)
