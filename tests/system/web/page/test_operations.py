"""The operator's views: the job list with its bulk actions, a group, and the fleet."""

import json
import re

from playwright.async_api import expect

from tests.support.expiry import wait_until_expired
from tests.support.page import download_by_click, get_button, get_status_line, is_within_viewport
from tests.support.waiting import wait_until

REQUEST = {"text": "a cat", "steps": ["cat -> dog"]}


async def confirm_dialog(page, button_label):
    await get_button(page.get_by_role("dialog"), button_label).click()


async def test_jobs_are_paginated_searched_cancelled_and_retried(url, page, client):
    job_ids = [f"{index:03}" for index in range(119)] + ["x" * 200]
    await client.submit_many(REQUEST | {"job_id": job_id, "group": "g"} for job_id in job_ids)
    await page.goto(f"{url}/#/jobs?status=waiting")
    for range_label in ("1–50 of 120", "51–100 of 120"):
        await expect(page.get_by_text(range_label).first).to_be_visible()
        await page.get_by_role("link", name="Next").first.click()
    await expect(page.locator("tbody tr")).to_have_count(20)
    assert await is_within_viewport(page)

    await page.get_by_label("Select 101").check()
    await client.job("100").cancel()
    await expect(page.locator("tbody tr")).to_have_count(19)
    await expect(page.get_by_label("Select 101")).to_be_focused()
    await get_button(page, "Cancel").click()
    await confirm_dialog(page, "Cancel 1 job")
    await get_button(page, "Select all 118").click()
    await get_button(page, "Cancel").click()
    await expect(page.get_by_role("dialog")).to_be_visible()
    later_job = await client.submit(REQUEST)
    await confirm_dialog(page, "Cancel 118 jobs")
    await expect(page.get_by_text("Cancelled 118 jobs.")).to_be_visible()
    assert (await later_job.status()).status == "waiting"
    await page.get_by_role("link", name="Cancelled").click()
    await get_button(page, "Select all 120").click()
    await get_button(page, "Retry").click()
    await confirm_dialog(page, "Retry")
    await expect(page.get_by_text("No jobs here.")).to_be_visible()
    assert (await client.group("g").counts()).unfinished == 120

    await page.get_by_label("Job id").fill("nothing")
    await get_button(page, "Find").click()
    await expect(page.get_by_role("alert")).to_contain_text("No job 'nothing' exists")
    await page.get_by_label("Job id").fill("007")
    await get_button(page, "Find").click()
    await expect(page.get_by_text("This job was retried as")).to_be_visible()


async def test_group_is_capped_retried_by_error_code_and_exported(url, page, worker, client):
    group, request = client.group("a b/c"), REQUEST | {"group": "a b/c"}
    await group.set_cap(0)
    first_job, *_ = await client.submit_many(
        [request, *[request | {"token_budget": 1}] * 2, request | {"model": "absent"}]
    )
    await page.goto(f"{url}/#/jobs/{first_job.id}")
    await expect(get_status_line(page)).to_contain_text("its group has reached its cap")
    await page.get_by_role("link", name="a b/c").click()
    await expect(page.get_by_text("The group has reached its cap")).to_be_visible()
    await get_button(page, "Change the cap").click()
    await page.get_by_label("Tokens").fill("90000")
    await confirm_dialog(page, "Save")

    await expect(page.get_by_text("4 of 4 jobs ended")).to_be_visible()
    cause_row = page.get_by_role("row", name="used up its token budget")
    await cause_row.get_by_role("link", name="2 jobs").click()
    await expect(page.get_by_text("1–2 of 2")).to_be_visible()
    await page.go_back()
    await get_button(cause_row, "Retry these").click()
    await page.get_by_label("Token budget").fill("9000")
    await confirm_dialog(page, "Retry")
    await expect(page.locator(".figures dd")).to_have_text(["0", "3", "1", "0"])
    _, export_content = await download_by_click(page, get_button(page, "Export the results"))
    texts = [json.loads(line)["text"] for line in export_content.splitlines()]
    assert texts == ["a dog", "a dog", "a dog", None]

    await client.submit(request | {"delay": 600})
    await get_button(page, "Cancel the unfinished").click()
    await confirm_dialog(page, "Cancel 1 job")
    await expect(page.locator(".figures dd")).to_have_text(["0", "3", "1", "1"])
    assert (await group.counts()).token_cap == 90_000


async def test_fleet_view_shows_queues_models_and_webhooks(url, page, start_worker, client, redis):
    await client.submit_many(
        [REQUEST | {"priority": "low"}, REQUEST | {"priority": "low", "delay": 600}]
    )
    await redis.sadd("redraft:webhooks", "cms")
    await redis.hset("redraft:webhook:cms", mapping={"given_up": 1, "last_error": "HTTP 502"})
    await page.goto(f"{url}/#/jobs")
    await page.keyboard.press("f")

    await expect(page.get_by_role("alert")).to_contain_text("No worker is running")
    low_priority_cells = page.locator("tr[data-key=low] td")
    await expect(low_priority_cells).to_have_text(["low", "1", "1", "0", re.compile("second")])
    await expect(page.get_by_role("row", name="cms")).to_contain_text("HTTP 502")
    await expect(page.locator(".age")).to_have_text(re.compile(r"20\d\d, \d+:\d\d"))
    await start_worker(REDRAFT_MODEL="gpt-6-luna")
    await wait_until(lambda: redis.exists("redraft:index:done"))
    await expect(page.get_by_role("row", name="gpt-6-luna")).to_contain_text(
        re.compile(r"\$0\.000")
    )
    assert await is_within_viewport(page)


async def test_group_view_reports_expired_results(url, page, worker, client, redis):
    request = REQUEST | {"group": "night"}
    jobs = await client.submit_many([request, request | {"retention": 1}])
    for job in jobs:
        await job.result()
    await wait_until_expired(redis, jobs[1].id)
    await page.goto(f"{url}/#/groups/night")

    await expect(page.get_by_text("2 of 2 jobs ended")).to_be_visible()
    await expect(page.get_by_text("1 job can no longer be listed or exported")).to_be_visible()
    _, export_content = await download_by_click(page, get_button(page, "Export the results"))
    assert [json.loads(line)["status"] for line in export_content.splitlines()] == [
        "done",
        "missing",
    ]
    await expect(page.get_by_text("Some results are no longer stored.")).to_be_visible()
