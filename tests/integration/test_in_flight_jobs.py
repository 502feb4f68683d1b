"""Jobs that were in flight under an earlier release resume without repeating a paid call."""

import json

import pytest

from tests.support.in_flight_jobs import (
    WORKER_ENVIRONMENT,
    build_reply,
    describe_calls,
    read_outputs,
)
from tests.support.processes import REPOSITORY_ROOT
from tests.support.stored import restore_commands

SNAPSHOT_PATHS = sorted((REPOSITORY_ROOT / "tests/stored/in_flight").glob("*.json"))


@pytest.mark.parametrize("path", SNAPSHOT_PATHS, ids=lambda path: path.stem)
async def test_resumed_jobs_make_only_calls_without_a_stored_reply(
    path, start_worker, client, redis, model
):
    snapshot = json.loads(path.read_text())
    await restore_commands(redis, snapshot["commands"])
    model.script = build_reply
    await start_worker(**WORKER_ENVIRONMENT)

    outputs = await read_outputs(client, snapshot["outputs"])

    assert describe_calls(model) == snapshot["calls"]
    assert outputs == snapshot["outputs"]
