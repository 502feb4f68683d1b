"""A worker's `/healthz` and `/metrics`."""

import aiohttp

from tests.support.scripted_model import build_error_response
from tests.support.waiting import wait_for_first_event

STEPS = ["cat -> dog", "dog -> fox", "fox -> owl"]


async def test_worker_serves_health_and_metrics(start_worker_process, client, model):
    worker = await start_worker_process(REDRAFT_HEALTH_PORT=0)
    port = (await worker.wait_for_log("health.listening"))["port"]
    await (await client.fold("a cat", STEPS)).result()
    await worker.wait_for_log("job.finished")
    model.script = lambda _: build_error_response(401)
    await wait_for_first_event(await client.fold("a cat", STEPS), "waiting")

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        health = await (await http.get("/healthz")).json()
        metrics = await (await http.get("/metrics")).text()
    assert (health["status"], "OPENAI_API_KEY" in health["reason"]) == ("waiting", True)
    assert 'redraft_jobs_total{error="",status="done"} 1.0' in metrics
    assert 'redraft_calls_total{model="scripted",outcome="answered"} 3.0' in metrics
