"""Concurrent creation, expiry and corruption of a `DiskCache`."""

import asyncio

from redraft.fleet.local.disk_cache import DiskCache
from tests.support.disk_cache import query_cache


async def test_concurrent_runs_can_create_the_same_cache(tmp_path):
    async def write_entry(index):
        async with (disk_cache := DiskCache(tmp_path / "cache")).open():
            disk_cache.put(str(index), b"{}")

    await asyncio.gather(*map(write_entry, range(16)))
    assert query_cache(tmp_path, "SELECT count(*) FROM entries") == [(16,)]


async def test_entry_is_dropped_if_unused_for_a_year_or_corrupt(tmp_path):
    async def list_cached_keys(*keys, sql_assignment):
        query_cache(tmp_path, f"UPDATE entries SET {sql_assignment}")
        async with (disk_cache := DiskCache(tmp_path / "cache")).open():
            return [key for key in keys if await disk_cache.get(key)]

    async with (disk_cache := DiskCache(tmp_path / "cache")).open():
        for key in "ab":
            disk_cache.put(key, b"{}")

    assert await list_cached_keys("a", sql_assignment="used = used - 200 * 86400") == ["a"]
    assert await list_cached_keys("a", "b", sql_assignment="used = used - 200 * 86400") == ["a"]
    assert await list_cached_keys("a", sql_assignment="value = '{]'") == []
