"""JSON responses that are computed off the event loop."""

import asyncio
import json

import pytest
from fastapi import Request
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from redraft.protocol.results import Change, Notice
from redraft.web.cpu_work import compute_json_response
from redraft.web.review_view import NoticeAnnotation, Passage, ReviewView
from tests.support.endless_loop import LARGE_INPUT_CHARS, EndlessLoop, wait_for_thread_event


def build_request(messages):
    return Request({"type": "http"}, messages.get)


async def test_client_disconnect_stops_the_computation_of_a_response():
    function, messages = EndlessLoop(), asyncio.Queue()
    messages.put_nowait({"type": "http.request"})
    task = asyncio.create_task(
        compute_json_response(build_request(messages), LARGE_INPUT_CHARS, function)
    )
    await wait_for_thread_event(function.started_event)
    messages.put_nowait({"type": "http.disconnect"})
    with pytest.raises(ClientDisconnect):
        await task
    await wait_for_thread_event(function.stopped_event)


@pytest.mark.parametrize("change_count", [0, 1, 2001, 4500])
async def test_batched_serialization_equals_unbatched_serialization(change_count):
    changes = [
        Change(start=index, end=index + 1, before="a", after="é") for index in range(change_count)
    ]
    annotation = NoticeAnnotation(
        kind="doubt", notice=Notice(step=1, text="a", check="names", reason="why")
    )
    view = ReviewView(passages=[Passage(text="a", changes=changes)], marks=[annotation])
    response = await compute_json_response(build_request(asyncio.Queue()), 0, lambda: view)
    assert json.loads(response.body) == json.loads(to_json(view))
