"""Worker processes export each job as one OpenTelemetry trace."""

import sys
from functools import partial

import aiohttp
import pytest
from opentelemetry.sdk.trace import TracerProvider

from redraft import SyncClient
from tests.support.processes import run_process
from tests.support.receivers import TraceCollector
from tests.support.scripted_model import build_error_response, hang_forever
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import wait_for_failure


def get_attributes(span):
    """Convert the span's protobuf attributes to a dictionary of Python values."""
    return {
        attribute.key: getattr(attribute.value, attribute.value.WhichOneof("value"))
        for attribute in span.attributes
    }


@pytest.fixture
async def collector(environment_variables, write_config_file):
    """The collector to which the test's workers export their spans."""
    async with TraceCollector() as server:
        config_path = write_config_file(scripted={"price": {"input": 1, "output": 2}})
        endpoint = server.url.removesuffix("/v1")
        environment_variables |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            "REDRAFT_CONFIG": config_path,
        }
        yield server


async def test_job_joins_the_producer_trace_with_costs_and_without_text(
    collector, start_worker_process, environment_variables, model
):
    worker = await start_worker_process()
    tracer = TracerProvider().get_tracer("shop")
    with SyncClient(environment_variables["REDIS_URL"]) as client:
        submit_job = partial(client.fold, "a marmot", ["marmot -> ocelot"], refine={}, job_id="j")
        with tracer.start_as_current_span("save") as span:
            producer_context, job = span.get_span_context(), submit_job()
        with tracer.start_as_current_span("another trace does not make it another request"):
            submit_job()
        await worker.wait_for_log("job.finished")
        usage = job.result().usage
    await worker.stop()

    (root_span,), (step_span,) = collector.get_spans("fold"), collector.get_spans("step")
    assert {int.from_bytes(span.trace_id) for span in collector.spans} == {
        producer_context.trace_id
    }
    assert int.from_bytes(root_span.parent_span_id) == producer_context.span_id
    assert collector.get_child_names(root_span) == [
        "redraft queue wait",
        "redraft step",
        "redraft review",
    ]
    assert set(collector.get_child_names(step_span)) == {"redraft call"}
    call_attributes = [get_attributes(call) for call in collector.get_spans("call")]
    assert len(call_attributes) == usage.calls
    assert sum(call["gen_ai.usage.input_tokens"] for call in call_attributes) == usage.input_tokens
    assert get_attributes(root_span)["redraft.cost"] == usage.cost > 0
    assert b"marmot" not in collector.received_bytes and b"ocelot" not in collector.received_bytes


async def test_requeued_job_that_fails_has_a_single_trace(
    collector, start_worker_process, client, model
):
    model.queue_replies(hang_forever, build_error_response(400, "no marmot here"))
    first_worker = await start_worker_process(REDRAFT_GRACE=0)
    job = await client.fold("a marmot", ["proofread"])
    await model.wait_until(lambda: model.calls)
    await first_worker.stop()
    second_worker = await start_worker_process()
    await wait_for_failure(job)
    await second_worker.stop()

    first_span, last_span = collector.get_spans("fold")
    assert last_span.parent_span_id == first_span.span_id
    assert (
        len({span.trace_id for span in collector.spans})
        == len(collector.get_spans("queue wait"))
        == 1
    )
    assert get_attributes(last_span)["error.type"] == "model_error"
    assert b"marmot" not in collector.received_bytes


async def test_turn_joins_the_trace_of_its_http_request(
    collector, start_worker_process, start_web_server, client, model
):
    model.script, trace_id = follow_action_commands, "ab" * 16
    worker = await start_worker_process()
    commands = [format_action_command("insert", text="marmot"), format_action_command("marmot")]
    turn = {"app": "document", "message": "; ".join(commands)}
    headers = {"traceparent": f"00-{trace_id}-{'cd' * 8}-01"}
    async with aiohttp.ClientSession((await start_web_server()).url, headers=headers) as http:
        submission = await (await http.post("/v1/sessions/s/turns", json=turn)).json()
    await client.job(submission["job_id"]).result()
    await worker.stop()

    assert {span.trace_id.hex() for span in collector.spans} == {trace_id}
    actions = [get_attributes(span).get("redraft.action") for span in collector.get_spans("action")]
    assert actions == ["insert", None]
    assert get_attributes(collector.get_spans("action")[1])["error.type"] == "action_failed"
    assert b"marmot" not in collector.received_bytes


async def test_opentelemetry_is_not_imported_without_a_collector(environment_variables, tmp_path):
    program = (
        "import sys\nfrom redraft.cli import main\ntry:\n    main()\nfinally:\n"
        "    print([name for name in sys.modules if name.startswith('opentelemetry')])"
    )
    command = (sys.executable, "-c", program, "edit", "-s", "cat -> dog")

    assert (
        await run_process(*command, stdin="a cat", cwd=tmp_path, **environment_variables)
    ).stdout == "a dog[]\n"
