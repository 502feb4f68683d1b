"""Data of earlier versions is migrated once, in batches that any process can continue."""

import asyncio

import pytest

from redraft.store.keys import Keys
from redraft.store.migrations import scripts
from redraft.store.migrations.migrator import Migrator
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer
from tests.support.expiry import DAY_SECONDS, get_days_until_expiry
from tests.support.stored import list_keys_containing
from tests.support.waiting import wait_until

TURN_COUNT = 1200  # More than one batch of the migration.


@pytest.fixture
async def connection(redis_server, redis):
    connection = Connection(RedisServer(redis_server.url), Keys(""))
    yield connection
    await connection.close()


async def store_format_1_turns(client, redis, turn_count):
    """Store finished turns of the session "chat" as stored format 1 did: with no session index."""
    session = client.session("chat", app="document")
    for _ in range(turn_count):
        await (await session.say("I am Zebedee")).cancel()
    await redis.delete("redraft:past-turns:chat")


async def register_outdated_worker(redis):
    await redis.zadd("redraft:workers", {"old": float("inf")})
    await redis.set("redraft:worker:old", "{}", ex=600)


async def store_key_with_ttl(redis):
    """Store a group as earlier versions did."""
    await redis.hset("redraft:group:old", "tokens", 5)
    await redis.expire("redraft:group:old", DAY_SECONDS)


async def end_upgrade_period(redis):
    await redis.hincrby("redraft:fleet", "index_turns_until", -7 * DAY_SECONDS * 1000)


async def test_session_delete_removes_unmigrated_turns_without_a_worker(client, redis):
    await store_format_1_turns(client, redis, 3)

    await client.session("chat").delete()

    assert await list_keys_containing(redis, "Zebedee") == []


async def test_interrupted_migration_is_completed_by_concurrent_migrators(
    client, redis, connection
):
    await store_format_1_turns(client, redis, TURN_COUNT)

    assert await scripts.migrate_format_1(connection)
    assert 0 < await redis.zcard("redraft:past-turns:chat") < TURN_COUNT
    assert not (await scripts.read_migration_status(connection)).is_format_1_migrated
    await asyncio.gather(*(Migrator(connection).run_if_due() for _ in range(3)))

    assert await redis.zcard("redraft:past-turns:chat") == TURN_COUNT
    assert (await scripts.read_migration_status(connection)).is_format_1_migrated


async def test_completed_migration_does_not_run_again(client, redis, connection):
    await Migrator(connection).run_if_due()
    await store_format_1_turns(client, redis, 1)

    await Migrator(connection).run_if_due()
    await client.session("other").delete()

    assert not await redis.exists("redraft:past-turns:chat")


async def test_turns_of_an_outdated_worker_are_migrated_after_it_exits(client, redis, connection):
    migrator = Migrator(connection)
    await migrator.run_if_due()
    await register_outdated_worker(redis)
    await migrator.run_if_due()
    await store_format_1_turns(client, redis, 1)
    await redis.delete("redraft:workers", "redraft:worker:old")

    await client.session("chat").delete()

    assert await list_keys_containing(redis, "Zebedee") == []
    await end_upgrade_period(redis)
    await migrator.run_if_due()
    assert (await scripts.read_migration_status(connection)).is_format_1_migrated


@pytest.mark.parametrize("write_outdated_data", [register_outdated_worker, store_key_with_ttl])
async def test_session_delete_removes_turn_that_an_outdated_client_cancels_after_an_upgrade(
    client, redis, connection, write_outdated_data
):
    migrator = Migrator(connection)
    await write_outdated_data(redis)
    await migrator.run_if_due()
    await redis.delete("redraft:workers", "redraft:worker:old")
    await migrator.run_if_due()
    await store_format_1_turns(client, redis, 1)

    await client.session("chat").delete()

    assert await list_keys_containing(redis, "Zebedee") == []


async def test_job_held_by_a_rolled_back_worker_is_requeued(client, redis, connection):
    migrator = Migrator(connection)
    await migrator.run_if_due()
    job = await client.fold("a cat", ["fix"])
    await redis.zadd("redraft:queue", {job.id: 9e15})
    await redis.hset(f"redraft:state:{job.id}", "held", "model:other")
    await redis.zadd("redraft:held:model:other", {job.id: 1})
    await redis.sadd("redraft:held-models", "model:other")
    assert (await client.status()).held == 1

    await migrator.run_if_due()

    fleet_report = await client.status()
    assert (fleet_report.held, fleet_report.waiting["normal"]) == (0, 1)


async def test_migration_runs_on_a_full_redis(client, redis):
    await store_format_1_turns(client, redis, 1)

    await redis.config_set("maxmemory", 1)
    try:
        await client.session("chat").delete()
    finally:
        await redis.config_set("maxmemory", 0)

    assert await list_keys_containing(redis, "Zebedee") == []


async def test_ttls_are_migrated_again_until_the_last_outdated_worker_exits(connection, redis):
    migrator = Migrator(connection)

    async def is_migrated():
        await migrator.run_if_due()
        return not await redis.pttl("redraft:group:g") > 0

    await redis.hset("redraft:group:g", "cap", 5)
    await migrator.run_if_due()
    await register_outdated_worker(redis)
    await redis.expire("redraft:group:g", DAY_SECONDS)
    await wait_until(is_migrated)

    await redis.expire("redraft:group:g", 2 * DAY_SECONDS)
    await redis.delete("redraft:workers", "redraft:worker:old")
    await wait_until(is_migrated)

    assert await get_days_until_expiry(redis, "redraft:group:g") == pytest.approx(2, abs=0.01)
