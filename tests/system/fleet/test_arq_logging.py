"""What arq's own logger writes in a worker process."""


async def test_arq_log_lines_contain_no_user_text(start_worker_process, client):
    worker = await start_worker_process(REDRAFT_LOG_LEVEL="debug")
    await (await client.fold("Zebedee", ["fix"])).result()
    await worker.stop()

    assert [line for line in worker.log_lines if ":fold(" in line]
    assert not [line for line in worker.log_lines if "Zebedee" in line]
