"""The restrictions that tests/unit/conftest.py puts on every unit test."""

import socket
import subprocess
import sys

import pytest


@pytest.mark.parametrize("fixture_name", ["redis_server", "redis", "client", "run_cli"])
def test_redis_fixtures_are_rejected(request, fixture_name):
    with pytest.raises(pytest.fail.Exception, match="a unit test may not"):
        request.getfixturevalue(fixture_name)


def test_starting_a_process_is_rejected():
    with pytest.raises(pytest.fail.Exception, match="a unit test may not"):
        subprocess.run([sys.executable, "-c", ""])


def test_starting_a_server_is_rejected():
    with socket.socket() as listener, pytest.raises(pytest.fail.Exception, match="may not"):
        listener.listen()
