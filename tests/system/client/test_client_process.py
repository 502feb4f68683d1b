"""The client in a producer's own process: forks and imports."""

import sys

from tests.support.processes import run_process


async def test_sync_client_works_in_both_processes_after_a_fork(worker, redis_server):
    program = (
        "import os, redraft\n"
        "client = redraft.SyncClient()\n"
        "job = client.fold('a cat', ['cat -> dog'])\n"
        "if child := os.fork(): os.waitpid(child, 0)\n"
        "print(job.result().text, flush=True)\n"
    )
    command = await run_process(sys.executable, "-c", program, REDIS_URL=redis_server.url)

    assert command.stdout == "a dog\na dog\n"


async def test_child_exit_does_not_close_the_parents_connection(redis_server, redis):
    program = (
        "import os, redraft\n"
        "client = redraft.SyncClient()\n"
        "client.status()\n"
        "if child := os.fork(): os.waitpid(child, 0)\n"
        "client.status()\n"
    )
    await redis.config_resetstat()
    warning_filter = "-Wignore:This process"  # Python warns when a threaded process forks.
    command = await run_process(
        sys.executable, warning_filter, "-c", program, REDIS_URL=redis_server.url
    )

    assert (command.exit_code, command.stderr) == (0, "")
    assert (await redis.info("stats"))["total_connections_received"] == 2


async def test_importing_the_client_loads_neither_arq_nor_openai():
    program = "import sys; from redraft import Client; print({'arq', 'openai'} & set(sys.modules))"

    assert (await run_process(sys.executable, "-c", program)).stdout == "set()\n"
