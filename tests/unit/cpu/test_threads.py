"""Cancelling a call that runs in a thread."""

import asyncio
import sys
import threading
import weakref

import pytest

from redraft.cpu.threads import start_cancellable_thread


class WeakrefTarget:
    pass


def run_in_del(function):
    class ObjectWithFinalizer:
        def __del__(self):
            function()

    ObjectWithFinalizer()


def run_in_weakref_callback(function):
    target = WeakrefTarget()
    reference = weakref.ref(target, lambda _: function())
    del target
    assert reference() is None


@pytest.mark.parametrize("run_in_finalizer", [run_in_del, run_in_weakref_callback])
async def test_cancellation_inside_a_finalizer_reports_no_unraisable_exception(
    monkeypatch, run_in_finalizer
):
    reported_types, threads = [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda args: reported_types.append(args.exc_type))
    started_event = threading.Event()

    def loop_forever():
        threads.append(threading.current_thread())
        started_event.set()
        while True:
            pass

    def loop_inside_and_after_finalizer():
        run_in_finalizer(loop_forever)
        loop_forever()

    future = start_cancellable_thread(loop_inside_and_after_finalizer)
    assert await asyncio.to_thread(started_event.wait, 30)
    future.cancel()
    await asyncio.to_thread(threads[0].join, 30)

    assert not threads[0].is_alive()
    assert reported_types == []

    run_in_finalizer(lambda: 1 / 0)
    assert reported_types == [ZeroDivisionError]
