"""The order in which `PriorityLock` is granted."""

import asyncio

from redraft.cpu.priority_lock import PriorityLock


async def test_priority_lock_skips_cancelled_waiters_and_grants_the_lowest_priority_first():
    lock, granted_priorities = PriorityLock(), []

    async def acquire_lock(priority):
        async with lock.acquire(priority):
            granted_priorities.append(priority)

    async with lock.acquire(0):
        tasks = {
            priority: asyncio.create_task(acquire_lock(priority)) for priority in (4, 1, 3, 2, 5)
        }
        await asyncio.sleep(0)
        tasks[3].cancel()
    tasks[1].cancel()  # This task has been granted the lock, but has not run yet.
    await asyncio.gather(*tasks.values(), return_exceptions=True)
    assert granted_priorities == [2, 4, 5]
