"""Integration tests use real Redis and mock servers, and run redraft in the test's own process."""

import pytest

PROCESS_FIXTURES = {"run_cli", "start_web_server", "start_worker_process"}


@pytest.fixture(autouse=True)
def forbid_process_fixtures(request):
    if used_fixtures := PROCESS_FIXTURES.intersection(request.fixturenames):
        pytest.fail(f"a test that uses {', '.join(sorted(used_fixtures))} belongs in tests/system/")
