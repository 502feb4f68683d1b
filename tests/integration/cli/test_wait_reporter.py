"""The wait messages of a command that runs a private worker."""

import asyncio

from redraft.cli import connection
from redraft.cli.terminal.wait_reporter import fetch_wait_message
from redraft.config.settings import WorkerSettings
from redraft.fleet.worker import Worker
from tests.support.processes import build_environment


async def test_private_run_reports_a_delay_but_not_the_startup_of_its_worker(
    environment_variables, monkeypatch
):
    serve_event, original_serve = asyncio.Event(), Worker.serve

    async def serve_when_released(worker):
        await serve_event.wait()
        await original_serve(worker)

    monkeypatch.setattr(Worker, "serve", serve_when_released)
    monkeypatch.setattr("os.environ", build_environment(**environment_variables))
    for function_name in ("tune_process", "configure_logs"):  # Both change global state.
        monkeypatch.setattr(connection, function_name, lambda *_: None)

    async with connection.open_client(WorkerSettings()) as client:
        due_job = await client.fold("a cat", ["fix"])
        delayed_job = await client.fold("a cat", ["fix"], delay=60)
        due_message = await fetch_wait_message(due_job)
        delayed_message = await fetch_wait_message(delayed_job)
        serve_event.set()
        await due_job.result()

    assert due_message is None
    assert "until" in delayed_message
