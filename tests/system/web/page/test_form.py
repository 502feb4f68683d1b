"""The form that submits a job: its options, saved drafts, retries and idempotency."""

import re

from playwright.async_api import expect

from tests.support.page import add_steps, get_button, get_status_line
from tests.support.scripted_model import hang_forever
from tests.support.waiting import wait_for_failure


def get_text_field(page):
    return page.get_by_label("Text", exact=True)


async def test_form_offers_pipelines_rules_and_a_cost_estimate(
    url, page, start_worker, write_config_file, client, model
):
    write_config_file(pipelines={"listing": {"steps": ["cat -> dog"], "guide": "Be brief."}})
    await start_worker(REDRAFT_MODEL="gpt-6-luna")
    await page.goto(url)
    await get_text_field(page).fill("a cat")
    await page.get_by_role("combobox", name="Pipeline", exact=True).select_option("listing")
    await expect(page.get_by_text("guide: Be brief.")).to_be_visible()
    await page.locator("summary", has_text="Rules").click()
    await page.get_by_label("Banned words").fill("cheap, best")
    await page.keyboard.press("Enter")
    await get_button(page, "Estimate the cost").click()

    await expect(page.get_by_text(re.compile(r"About \$0\.0+\d+ for \d+ tokens"))).to_be_visible()
    assert not model.calls
    await get_button(page, "Edit").click()
    await expect(page.locator(".review ins")).to_have_text(["dog"])
    await expect(page.locator(".facts")).to_contain_text("Stepscat -> dog")
    await expect(page.locator(".facts")).to_contain_text("Banned wordscheap, best")
    assert (await client.jobs()).total == 1

    await page.get_by_role("link", name="New edit").click()
    await expect(page.get_by_label("Banned words")).to_have_value("")
    await expect(get_text_field(page)).to_have_value("")


async def test_draft_persists_across_a_reload_and_a_resubmit_of_another_job(url, page, client):
    original_request = {
        "text": "one\r\n\r\ntwo\nmore",
        "steps": ["proofread", {"instruction": "trim", "length": "shorter"}],
        "refine": {"criteria": "calm", "max_depth": 2},
        "keep": ["Smith, Inc."],
        "rules": {"glossary": {"e-mail": "email"}, "max_words": 90},
        "metadata": {"post": 7},
    }
    await (job := await client.submit(original_request)).cancel()
    await page.goto(url)
    await get_text_field(page).fill("my unsent words")
    await get_button(page, "formal").click()
    for key in "fln":
        await page.keyboard.press(key)
    await page.reload()
    await expect(page.locator(".steps span")).to_have_text(["formal"])

    await page.goto(f"{url}/#/jobs/{job.id}")
    await get_button(page, "Edit and send again").click()
    await expect(page.get_by_label("Glossary")).to_be_visible()
    await expect(page.get_by_label("Other fields")).to_be_visible()
    await get_text_field(page).fill("one\n\nthree\nmore")
    await get_button(page, "Edit").click()
    await expect(get_status_line(page)).to_contain_text("no worker is running")

    resubmitted_request = await client.job(page.url.rpartition("/")[2]).request()
    assert resubmitted_request == original_request | {
        "kind": "fold",
        "text": "one\r\n\r\nthree\nmore",
        "retry_of": job.id,
    }
    assert (await client.jobs("cancelled")).total == 0
    await page.get_by_role("link", name="New edit").click()
    await expect(get_text_field(page)).to_have_value("my unsent words")


async def test_draft_of_a_closed_tab_is_offered_after_another_tab_submits(url, browser_context):
    first_tab, second_tab = [await browser_context.new_page() for _ in range(2)]
    for page, text in ((first_tab, "first words"), (second_tab, "second words")):
        await page.goto(url)
        await expect(get_text_field(page)).to_have_value("")
        await get_text_field(page).fill(text)
    await add_steps(second_tab, "proofread")
    await second_tab.locator("summary", has_text="Rules").click()
    await second_tab.get_by_label("Most words").fill("0")
    await second_tab.locator("summary", has_text="Rules").click()
    await get_button(second_tab, "Edit").click()
    await second_tab.get_by_label("Most words").fill("9")
    await get_button(second_tab, "Edit").click()
    await expect(get_status_line(second_tab)).to_contain_text("waiting")
    await first_tab.close()

    await second_tab.get_by_role("link", name="New edit").click()
    await second_tab.get_by_role("link", name="words").click()
    await expect(get_text_field(second_tab)).to_have_value("first words")

    third_tab = await browser_context.new_page()
    await third_tab.goto(second_tab.url)
    await get_text_field(third_tab).fill("words of the third")
    await third_tab.close()
    await get_text_field(second_tab).fill("words of the second")
    await second_tab.get_by_role("link", name="New edit").click()
    await expect(second_tab.get_by_role("link", name="words of the")).to_have_count(2)


async def test_submitting_again_after_a_lost_response_creates_no_second_job(url, page, client):
    async def drop_response(route):
        await route.fetch()
        await route.abort()

    await page.goto(url)
    await get_text_field(page).fill("a cat")
    await add_steps(page, "proofread")
    await page.route("**/v1/jobs?*", drop_response, times=1)
    await get_button(page, "Edit").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.reload()
    await get_button(page, "Edit").click()

    await expect(get_status_line(page)).to_contain_text("waiting")
    assert (await client.jobs()).total == 1


async def test_retry_increases_the_token_budget_and_links_both_jobs(url, page, worker, client):
    job = await client.fold("a cat", ["cat -> dog"], token_budget=1, job_id="a/b?")
    assert (await wait_for_failure(job)).code == "token_budget"
    await page.goto(f"{url}/#/jobs/a%2Fb%3F")
    await expect(page.get_by_role("heading", name="used up its token budget")).to_be_visible()
    await page.get_by_text("Change other limits").click()
    await page.get_by_label("Model").fill("mistyped")
    await get_button(page, "Retry").click()
    await expect(page.get_by_role("alert")).to_contain_text("is not defined (available: scripted)")
    await page.get_by_label("Model").clear()
    await get_button(page, "Retry").click()

    await expect(page.locator(".review ins")).to_have_text(["dog"])
    await page.get_by_role("link", name="a/b?").click()
    await expect(page.get_by_role("link", name=(await job.status()).retried_as)).to_be_visible()
    await expect(get_button(page, "Retry")).to_be_hidden()


async def test_cancel_works_with_eight_tabs_open_and_ignores_a_double_click(
    url, browser_context, worker, client, model
):
    model.script = hang_forever
    jobs = [await client.fold(f"text {index}", ["fix"]) for index in range(8)]
    for job in jobs:
        page = await browser_context.new_page()
        await page.goto(f"{url}/#/jobs/{job.id}")
        await expect(page.get_by_role("heading", name="Original")).to_be_visible()
    await get_button(page, "Cancel").dblclick(delay=150)
    await jobs[0].cancel()

    for tab in (page, browser_context.pages[0]):
        await expect(tab.get_by_role("heading", name="It was cancelled")).to_be_visible()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert (
        (await client.jobs()).total
        == len({await tab.title() for tab in browser_context.pages})
        == 8
    )
