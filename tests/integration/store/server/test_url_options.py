"""The options of REDIS_URL that select the database and the credentials."""

from redis.asyncio import Redis

from redraft import Client
from tests.support.processes import RedisProcess
from tests.support.tls import NON_TLS_OPTIONS


async def test_database_and_credentials_follow_redis_py_precedence(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unix")
    with RedisProcess(directory, "--unixsocket", "r.sock", "--requirepass", "a%20b") as server:
        urls = (
            f"{server.url}/1?db=2&password=a%2520b&client_name=shop",
            f"unix://:a%2520b@{directory}/r.sock?db=2&password=other&{NON_TLS_OPTIONS}",
        )
        for url in urls:
            async with (
                Client(url) as client,
                Redis(port=server.port, password="a%20b") as admin_redis,
            ):
                await client.status()
                connections = await admin_redis.client_list()

            assert {
                connection["db"] for connection in connections if connection["name"] == "shop"
            } == {"2"}
