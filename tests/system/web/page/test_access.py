"""Signing in and out, and the view of a job through a link."""

from playwright.async_api import expect

from tests.support.page import get_button, get_status_line, read_clipboard
from tests.support.providers import ReplyGate
from tests.support.scripted_model import build_error_response
from tests.support.tools import follow_action_commands, format_action_command

TOKEN = "日本-voilà"


async def sign_in(page, token=TOKEN):
    await page.get_by_label("Token").fill(token)
    await page.keyboard.press("Enter")


async def test_wrong_token_is_reported_and_a_valid_one_persists_until_sign_out(
    start_page_server, page
):
    await page.goto(f"{await start_page_server(REDRAFT_TOKEN=TOKEN)}/#/fleet")
    await sign_in(page, "fälsch😀")
    await expect(page.get_by_role("alert")).to_contain_text("That token is wrong")
    await sign_in(page)
    await expect(page.get_by_role("heading", name="Queues")).to_be_visible()
    await page.reload()
    await expect(page.get_by_role("heading", name="Queues")).to_be_visible()

    other_tab = await page.context.new_page()
    await other_tab.goto(page.url)
    await expect(other_tab.get_by_role("heading", name="Queues")).to_be_visible()
    await get_button(other_tab, "Sign out").click()
    await expect(page.get_by_text("signed out in another tab")).to_be_visible()
    await page.reload()
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_shared_link_shows_one_running_job_without_errors_or_controls(
    start_page_server, browser_context, page, worker, client, model
):
    async def fail_edits_after_release(call):
        await reply_gate(call)
        if call.kind == "edit":
            return build_error_response(400, "account acme-7 is closed")
        return None

    reply_gate, model.script = ReplyGate(), fail_edits_after_release
    job = await client.fold("a cat", ["proofread"], group="g")
    await page.add_init_script(
        "window.realClipboard = navigator.clipboard; delete Navigator.prototype.clipboard"
    )
    await page.goto(f"{await start_page_server(REDRAFT_TOKEN=TOKEN)}/#/jobs/{job.id}")
    await sign_in(page)
    await get_button(page, "Share").click()
    await get_button(page, "Copy the link").click()
    link = await read_clipboard(page)

    link_page = await browser_context.new_page()
    await link_page.goto(link)
    await expect(get_status_line(link_page)).to_contain_text("running")
    reply_gate.release()
    await expect(link_page.locator(".failure")).to_contain_text("answered with an error")
    await expect(page.locator(".failure")).to_contain_text("acme-7")
    assert "acme-7" not in await link_page.content()
    await link_page.keyboard.press("f")
    assert (link_page.url, await link_page.get_by_role("link").count()) == (link, 0)
    await expect(link_page.locator(".head button, .failure button")).to_have_count(0)

    await link_page.goto(link.replace("link=", "link=1"))
    await expect(link_page.get_by_role("alert")).to_contain_text(
        "Ask whoever sent it for a new one"
    )


async def test_link_shows_an_agents_reply_action_and_changes(url, page, worker, client, model):
    model.script = follow_action_commands
    job = await client.agent(
        format_action_command("replace", old="cat", new="dog"), state={"text": "A cat."}
    )
    link_response = await page.request.post(f"{url}/v1/jobs/{job.id}/link")
    await page.goto(url + (await link_response.json())["page"])

    await expect(page.locator(".reply .prose")).to_have_text("Replaced 1.")
    await expect(page.locator(".review ins")).to_have_text(["dog"])
    await expect(page.locator(".action")).to_contain_text("replace")


async def test_link_to_a_redaction_shows_only_the_redacted_text(url, page, worker, client, model):
    model.script = lambda call: call.passage.replace("Ida Novak", "[NAME]")
    job = await client.fold("Ask Ida Novak today.", ["redact"])
    link_response = await page.request.post(f"{url}/v1/jobs/{job.id}/link")
    await page.goto(url + (await link_response.json())["page"])

    await expect(page.locator(".review .prose")).to_have_text("Ask [NAME] today.")
    await expect(page.locator(".review")).to_contain_text("A link shows only the redacted text.")
    assert "Novak" not in await page.content()
