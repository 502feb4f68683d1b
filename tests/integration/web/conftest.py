import aiohttp
import pytest

from tests.support.processes import RedisProcess
from tests.support.web_server import run_web_server


@pytest.fixture
async def http(redis_server, redis):
    """An aiohttp session whose base URL points to an in-process web server."""
    async with run_web_server(redis_server.url) as url, aiohttp.ClientSession(url) as session:
        yield session


@pytest.fixture
def dedicated_redis_server(tmp_path):
    """A Redis server that the test may kill."""
    with RedisProcess(tmp_path / "redis") as server:
        yield server
