"""The page's live status: progress, outages, failed requests, confirmations and deltas."""

from playwright.async_api import expect
from pydantic_core import to_json

from redraft import Client
from tests.support.page import get_button, get_status_line
from tests.support.processes import RedisProcess
from tests.support.providers import ReplyGate
from tests.support.scripted_model import hang_forever
from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import wait_until

LONG_TEXT = "\n\n".join(
    f"Paragraph {index} is here. " + "More words go here. " * 60 for index in range(12)
)
BAD_GATEWAY_RESPONSE = {
    "status": 502,
    "content_type": "text/html",
    "body": "<html>Bad Gateway</html>",
}


async def test_progress_persists_across_a_reload_and_is_cleared_after_a_worker_crash(
    url, page, start_worker_process, client, model
):
    model.script = ReplyGate(
        lambda call: call.instruction == "two" and "Paragraph 7" in call.passage
    )
    worker = await start_worker_process(REDRAFT_LEASE=3)
    job = await client.fold(LONG_TEXT, ["one", "two", "three"])
    await page.goto(f"{url}/#/jobs/{job.id}")
    await expect(get_status_line(page)).to_contain_text("Step 2 of 3, 11 of 12 sections")
    await page.reload()
    await expect(get_status_line(page)).to_contain_text("Step 2 of 3, 11 of 12 sections")
    await page.get_by_text("Compare any two").scroll_into_view_if_needed()
    await expect(get_status_line(page)).to_be_in_viewport()

    await get_button(page, "Cancel").focus()
    await worker.kill()
    await expect(get_status_line(page)).to_contain_text("Waiting for a worker")
    await expect(get_button(page, "Cancel")).to_be_focused()


async def test_status_is_unknown_while_redis_is_unavailable(
    start_page_server, start_worker_process, browser_context, model, tmp_path
):
    model.queue_replies(None, hang_forever)
    with RedisProcess(tmp_path / "redis") as redis:
        await start_worker_process(REDIS_URL=redis.url)
        url = await start_page_server(redis.url)
        async with Client(redis.url) as client:
            await (await client.fold("a cat", ["cat -> dog"], job_id="done")).result()
            await client.fold("a cat", ["fix"], job_id="runs")
        done_page, running_page, fleet_page = [await browser_context.new_page() for _ in range(3)]
        for page, path in (
            (done_page, "jobs/done"),
            (running_page, "jobs/runs"),
            (fleet_page, "fleet"),
        ):
            await page.goto(f"{url}/#/{path}")
        await expect(get_status_line(running_page)).to_contain_text("running")
        await expect(done_page.locator(".review ins")).to_have_text(["dog"])
        await expect(fleet_page.locator(".badge")).to_have_text(["ok", "ok"])

    await expect(get_status_line(running_page).locator(".badge")).to_have_text("unknown")
    await expect(running_page.get_by_role("alert")).to_contain_text("cannot use Redis")
    await expect(fleet_page.locator(".badge")).to_have_text(["unknown", "unknown"])
    await expect(fleet_page.get_by_role("alert")).to_contain_text("may no longer be true")
    await expect(get_status_line(done_page).locator(".badge")).to_have_text("done")
    await done_page.reload()
    await expect(get_status_line(done_page).locator(".badge")).to_have_text("unknown")


async def test_failed_request_is_shown_as_an_error_and_not_as_no_changes(url, page, worker, client):
    await (job := await client.fold("a cat", ["cat -> dog"])).result()
    await page.route("**/proof?*", lambda route: route.fulfill(**BAD_GATEWAY_RESPONSE), times=1)
    await page.route("**/diff?*", lambda route: route.abort())
    await page.route("**/events?*", lambda route: route.abort())
    await page.goto(f"{url}/#/jobs/{job.id}")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.unroute("**/events?*")

    await expect(page.get_by_role("alert")).to_contain_text("is not working (HTTP 502)")
    await get_button(page, "Try again").click()
    await expect(page.locator(".review ins")).to_have_text(["dog"])
    await page.get_by_text("History").click()
    await page.locator(".revision").scroll_into_view_if_needed()
    await expect(page.locator(".revision")).to_contain_text("Could not fetch the changes")


async def test_confirmation_buttons_are_shown_only_while_the_action_is_pending(
    url, page, start_worker, client, model
):
    model.script = follow_action_commands
    await start_worker(apps=["tests.support.apps:app"])
    session = client.session("s", app="tally")
    pending_job = await session.say(format_action_command("clear"))
    await page.goto(f"{url}/#/jobs/{pending_job.id}")
    await get_button(page, "Approve").click()
    await expect(page.locator(".action")).to_contain_text("clear")
    await page.go_back()
    await expect(page.get_by_text("This has been answered")).to_be_visible()

    await page.goto(f"{url}/#/jobs/{(await session.say(format_action_command('clear'))).id}")
    await expect(get_button(page, "Approve")).to_be_visible()
    await session.confirm(False, delay=600)
    await expect(page.get_by_text("is not yet handled")).to_be_visible()
    await expect(get_button(page, "Approve")).to_have_count(0)


async def test_streamed_reply_is_shown_from_the_first_delta_received(
    url, page, worker, client, model, redis
):
    model.script = hang_forever
    job = await client.agent("Hello", state={"text": "A cat."}, stream=True)
    await page.goto(f"{url}/#/jobs/{job.id}")
    await expect(page.get_by_role("heading", name="Message")).to_be_visible()
    await wait_until(lambda: redis.pubsub_channels("redraft:revisions:*"))
    for offset, text, expected_text in (
        (9, "of a", "…of a"),
        (13, " cat", "…of a cat"),
        (0, "No", "No"),
    ):
        delta = {"v": 1, "type": "delta", "text": text, "offset": offset}
        await redis.publish(f"redraft:revisions:{job.id}", to_json(delta))
        await expect(page.locator(".history > div .prose")).to_have_text(expected_text)
