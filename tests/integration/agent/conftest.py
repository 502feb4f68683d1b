import pytest

from tests.support.agents import ALL_APPS
from tests.support.tools import follow_action_commands


@pytest.fixture(autouse=True)
def use_action_script(model):
    model.script = follow_action_commands


@pytest.fixture
async def worker(start_worker):
    """An in-process worker that has loaded the example apps and the test apps."""
    return await start_worker(REDRAFT_APPS=ALL_APPS)
