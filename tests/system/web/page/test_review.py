"""The review view: accepting and rejecting changes, and downloading the result."""

import codecs
import re

import pytest
from playwright.async_api import expect

from tests.support.page import (
    add_steps,
    download_by_click,
    download_reviewed_file,
    get_button,
    get_status_line,
    is_within_viewport,
    read_clipboard,
    upload_file,
)
from tests.support.scripted_model import build_review_reply
from tests.support.word import build_plain_docx, render_redline

pytestmark = pytest.mark.usefixtures("worker")

XSS_PAYLOAD = "<img src=x onerror=alert(1)>"
FIX_TYPO_STEP = "teh -> the"


async def test_changes_are_selected_by_keyboard_and_mouse_and_persist_across_a_reload(
    url, page, model
):
    model.queue_replies(None, None, build_review_reply(True, XSS_PAYLOAD))
    await page.goto(url)
    await page.get_by_label("Text", exact=True).fill(f"😀 我门 saw a cat and one cat {XSS_PAYLOAD}")
    await add_steps(page, "门 -> 们", "cat -> dog")
    await page.get_by_label("Refine until").check()
    await page.keyboard.press("Control+Enter")

    await expect(page.locator(".review ins")).to_have_text(["们", "dog", "dog"])
    await expect(get_status_line(page).locator(".badge")).to_have_text("approved")
    for key in "arru":
        await page.keyboard.press(key)
    await page.reload()
    await expect(page.locator(".toolbar")).to_contain_text("Change 3 of 3")
    await expect(page.locator(".toolbar")).to_contain_text("1 accepted, 1 rejected, 1 not reviewed")
    _, content = await download_reviewed_file(page)
    assert content.decode() == f"😀 我们 saw a cat and one dog {XSS_PAYLOAD}"

    await page.locator(".review .change").first.click()
    await get_button(page, "Reject").click()
    await get_button(page.locator(".review"), "Copy").click()
    assert await read_clipboard(page) == f"😀 我门 saw a cat and one dog {XSS_PAYLOAD}"

    await page.get_by_text("History").click()
    await page.get_by_text("Compare any two").click()
    await page.get_by_label("From").select_option("Revision 1")
    await expect(page.locator(".history > details del")).to_have_text(["cat", "cat"])
    assert await page.locator("img").count() == 0
    assert await is_within_viewport(page)


async def test_unapproved_result_is_labelled_and_marks_unedited_text(url, page, client, model):
    def change_number_and_reject_review(call):
        if call.kind == "review":
            return build_review_reply(False, "Too curt.")
        if call.kind == "edit":
            return call.passage.replace("teh", "the").replace("20", "25")
        return None

    model.script = change_number_and_reject_review
    text = "We ship teh goods at noon. Parcels of 20 kg go by freight. Call us."
    job = await client.fold(text, ["proofread"], refine={"criteria": "warm", "max_depth": 1})
    await page.goto(f"{url}/#/jobs/{job.id}")

    await expect(page.locator(".review mark")).to_have_text(["Parcels of 20 kg go by freight."])
    await expect(page.locator(".review .note")).to_contain_text("Left unedited")
    await expect(get_status_line(page).locator(".badge.waiting")).to_have_text("not approved")
    await expect(page.get_by_text("Too curt.").first).to_be_visible()
    await expect(page.locator(".facts")).to_contain_text("Criteriawarm")
    await page.get_by_text("History").click()
    await expect(page.locator(".retries summary").first).to_be_visible()
    await expect(page.locator(".retries li").first).to_be_hidden()


TEMPLATES_AND_ENCODINGS = {
    "a.md": ("# Café\r\n\r\nFeed {} cat.\r\n\r\nWalk {} dog.\r\n", "utf-8-sig"),
    "a.txt": ("Feed {} cat. 😀\n\nWalk {} dog.", "utf-16"),
    "a.html": ("<p>Feed {} <b>cat</b>.</p>\n<p>Walk {} café dog.</p>\n", "cp1252"),
    "a.arb": ('{{"a": "Feed {} \\"cat\\".", "b": "Walk {} dog."}}', "utf-8"),
    "a.csv": ("id;note\r\nteh;Feed {} cat.\r\n2;Walk {} dog.\r\n", "utf-8-sig"),
    "a.srt": (
        "1\n00:00:01,000 --> 00:00:02,000\nFeed {} cat.\n\n"
        "2\n00:00:03,000 --> 00:00:04,000\nWalk {} dog.\n",
        "utf-8",
    ),
}


async def test_download_keeps_the_files_encoding_and_has_the_accepted_changes(url, page):
    await page.goto(url)
    for name, (text, encoding) in TEMPLATES_AND_ENCODINGS.items():
        await upload_file(page, name, text.format("teh", "teh").encode(encoding))
        if encoding == "cp1252":
            await expect(page.get_by_role("dialog")).to_contain_text("not valid utf-8")
            await get_button(page, "Open").click()
        await expect(get_button(page, "Remove file")).to_be_visible()
        if name == "a.csv":
            await get_button(page, "note").click()
        await add_steps(page, FIX_TYPO_STEP)
        await get_button(page, "Edit").click()
        await get_button(page, "Reject").click()

        expected_content = text.format("teh", "the").encode(encoding)
        assert await download_reviewed_file(page) == (
            name.replace(".", ".edited."),
            expected_content,
        )
        await page.get_by_role("link", name="New edit").click()
        await expect(page.get_by_label("Text", exact=True)).to_have_value("")

    await upload_file(page, "b.json", codecs.BOM_UTF8 + b'{"a": "text",\n oops}')
    await expect(page.get_by_role("alert")).to_contain_text("b.json, line 2: not valid JSON")


async def test_utf8_download_is_offered_when_the_encoding_cannot_represent_an_edit(url, page):
    await page.goto(url)
    await upload_file(page, "a.txt", "A café.".encode("cp1252"))
    await get_button(page, "Open").click()
    await expect(get_button(page, "Remove file")).to_be_visible()
    await add_steps(page, "café -> kafić")
    await get_button(page, "Edit").click()
    await get_button(page.locator(".review"), "Download").click()

    _, content = await download_by_click(page, get_button(page, "Download as UTF-8"))
    assert content.decode() == "A kafić."


async def test_file_converted_to_markdown_is_downloaded_and_reopened_as_markdown(url, page, model):
    model.queue_replies("Feed the **cat** now.")
    await page.goto(url)
    await upload_file(page, "a.html", b"<p>Feed the <b>cat</b> now.</p>")
    await expect(get_button(page, "Remove file")).to_be_visible()
    await get_button(page, "markdown").click()
    await get_button(page, "Edit").click()
    assert await download_reviewed_file(page) == ("a.edited.md", b"Feed the **cat** now.")
    await get_button(page, "Reject all").click()
    assert (await download_reviewed_file(page))[0] == "a.edited.html"

    await get_button(page, "Undo").click()
    await get_button(page, "Edit the result").click()
    await expect(page.get_by_label("Format")).to_have_value("markdown")
    await expect(page.locator(".filename")).to_have_text("a.md")


async def test_word_download_has_the_accepted_changes(url, page):
    original_content = build_plain_docx("Feed teh cat.", "It is late.", 'Walk "teh" dog.')
    await page.goto(url)
    await upload_file(page, "report.docx", original_content)
    await expect(page.get_by_label("Text", exact=True)).to_have_value(re.compile("It is late"))
    await add_steps(page, FIX_TYPO_STEP)
    await page.reload()
    await get_button(page, "Edit").click()
    await get_button(page, "Reject").click()

    await expect(page.locator(".review .passage").last).to_have_text('Walk "teh the" dog.')
    name, tracked_content = await download_reviewed_file(page, "Download with tracked changes")
    assert name == "report.edited.docx"
    assert render_redline(tracked_content) == [
        "Feed teh cat.",
        "It is late.",
        'Walk "[-teh-][+the+]" dog.',
    ]

    await page.get_by_text("History").click()
    await page.locator(".revision").scroll_into_view_if_needed()
    await expect(page.locator(".revision .passage")).to_have_text(
        ["Feed teh the cat.", 'Walk "teh the" dog.']
    )

    # Simulate a browser that has no stored copy of the original file.
    await page.evaluate("void (IDBObjectStore.prototype.get = () => { throw new Error() })")
    await get_button(page.locator(".review"), "Download").click()
    await upload_file(page, "report.docx", build_plain_docx("Another file."))
    await get_button(page.get_by_role("dialog"), "Download").click()
    await expect(page.get_by_role("alert")).to_contain_text(
        "does not match the uploaded report.docx"
    )
    await upload_file(page, "report.docx", original_content)
    async with page.expect_download() as download_info:
        await get_button(page.get_by_role("dialog"), "Download").click()
    download_path = await (await download_info.value).path()
    assert render_redline(download_path.read_bytes())[2] == 'Walk "the" dog.'


async def test_text_direction_is_set_per_paragraph(url, page, client):
    job = await client.fold("An English line.\n\nهذا كتاب جميل.", ["كتاب -> قلم"])
    await page.goto(f"{url}/#/jobs/{job.id}")

    await expect(page.locator(".review .change")).to_have_text("كتاب قلم")
    deletion_box, insertion_box, passage_box = [
        await page.locator(f".review {selector}").bounding_box()
        for selector in ("del", "ins", ".passage")
    ]
    assert passage_box["x"] + passage_box["width"] / 2 < insertion_box["x"] < deletion_box["x"]


async def test_last_of_700_changes_is_reachable(url, page, client):
    text = "\n\n".join(f"Line {index} has teh word." for index in range(700))
    job = await client.fold(text, [FIX_TYPO_STEP])
    await page.goto(f"{url}/#/jobs/{job.id}")
    await expect(page.locator(".toolbar")).to_contain_text("Change 1 of 700")
    assert await page.locator(".review ins").count() < 700

    await page.evaluate(
        """for (let n = 0; n < 699; n++)
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "r", bubbles: true}))"""
    )
    assert await page.locator(".review .prose").text_content() == text.replace("teh", "teh the")
    await expect(page.locator("[aria-current=true]")).to_be_in_viewport()
    await expect(get_button(page, "Accept")).to_be_in_viewport()
    _, content = await download_reviewed_file(page)
    assert content.decode() == text.removesuffix("teh word.") + "the word."
