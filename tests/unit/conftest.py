"""Unit tests run without Redis, servers or child processes, and these fixtures enforce that."""

import pytest

FORBIDDEN_FUNCTIONS = (
    "multiprocessing.process.BaseProcess.start",
    "os.fork",
    "os.posix_spawn",
    "os.system",
    "socket.socket.connect",
    "socket.socket.listen",
    "subprocess.Popen.__init__",
)


def fail_unit_test(*_, **__):
    pytest.fail(
        "a unit test may not use Redis, open a connection or start a process; "
        "move the test to tests/integration/ or tests/system/"
    )


@pytest.fixture
def redis_server():
    """Override the shared fixture, on which every fixture that needs Redis depends."""
    fail_unit_test()


@pytest.fixture(autouse=True)
def forbid_connections_and_processes():
    with pytest.MonkeyPatch.context() as monkeypatch:
        for qualified_name in FORBIDDEN_FUNCTIONS:
            monkeypatch.setattr(qualified_name, fail_unit_test)
        yield
