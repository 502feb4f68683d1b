"""Functions that wait for a state of the webhook outboxes."""

from tests.support.waiting import wait_until


async def wait_for_empty_outboxes(client):
    """Wait until every message has been delivered or abandoned."""

    async def are_outboxes_empty():
        return not any(report.pending for report in (await client.status()).webhooks.values())

    await wait_until(are_outboxes_empty)


async def wait_for_failing_message(client, webhook_name):
    """Return the report of `webhook_name` once a delivery attempt has failed."""

    async def get_failing_report():
        report = (await client.status()).webhooks.get(webhook_name)
        return report if report and report.failing else None

    return await wait_until(get_failing_report)
