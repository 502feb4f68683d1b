"""CPU-bound work is scheduled fairly, and stops when it is cancelled."""

import asyncio
import contextvars
import time

import pytest

from redraft.cpu.scheduler import run_cpu_bound, start_cpu_account
from tests.support.endless_loop import LARGE_INPUT_CHARS, EndlessLoop, wait_for_thread_event


async def run_as_job(input_chars, function):
    start_cpu_account()
    return await run_cpu_bound(input_chars, function)


async def cancel_tasks(*tasks):
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def test_cancellation_stops_a_running_function():
    function = EndlessLoop()
    task = asyncio.create_task(run_as_job(LARGE_INPUT_CHARS, function))
    await wait_for_thread_event(function.started_event)
    await cancel_tasks(task)
    await wait_for_thread_event(function.stopped_event)


async def test_large_inputs_run_serially_and_do_not_block_a_smaller_input():
    functions = [EndlessLoop() for _ in range(8)]
    tasks = [asyncio.create_task(run_as_job(LARGE_INPUT_CHARS, function)) for function in functions]
    await wait_for_thread_event(functions[0].started_event)
    assert await run_as_job(12_000, lambda: "done") == "done"
    await cancel_tasks(*tasks)
    await wait_for_thread_event(functions[0].stopped_event)
    assert [function.started_event.is_set() for function in functions] == [True] + [False] * 7
    assert await run_as_job(LARGE_INPUT_CHARS, lambda: "done") == "done"


async def test_function_that_is_slow_for_its_size_does_not_block_its_size_class():
    function = EndlessLoop()
    task = asyncio.create_task(run_as_job(12_000, function))
    await wait_for_thread_event(function.started_event)
    assert await run_as_job(12_000, lambda: "done") == "done"
    await cancel_tasks(task)
    await wait_for_thread_event(function.stopped_event)


async def test_job_with_many_small_calls_yields_to_other_tasks():
    other_task_event = asyncio.Event()

    async def run_small_calls():
        start_cpu_account()
        asyncio.get_running_loop().call_soon(other_task_event.set)
        for call_count in range(1000):
            if other_task_event.is_set():
                return call_count
            await run_cpu_bound(400, lambda: time.sleep(0.001))
        return None

    assert await asyncio.create_task(run_small_calls()) is not None


@pytest.mark.parametrize("input_chars", [10, LARGE_INPUT_CHARS])
async def test_context_variables_and_exceptions_propagate(input_chars):
    variable = contextvars.ContextVar("variable")
    variable.set("value")
    assert await run_cpu_bound(input_chars, variable.get) == "value"
    with pytest.raises(ZeroDivisionError):
        await run_cpu_bound(input_chars, lambda: 1 / 0)
