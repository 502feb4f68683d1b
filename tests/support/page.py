"""Playwright locators and actions for the web page."""


def get_button(container, name):
    return container.get_by_role("button", name=name, exact=True)


def get_status_line(page):
    return page.locator(".status")


async def add_steps(page, *steps):
    for step in steps:
        await page.get_by_label("Steps").fill(step)
        await page.keyboard.press("Enter")


async def upload_file(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    await page.locator("input[type=file]").set_input_files(file)


async def download_by_click(page, control):
    """Click `control`, and return the name and the content of the downloaded file."""
    async with page.expect_download() as download_info:
        await control.click()
    download = await download_info.value
    return download.suggested_filename, (await download.path()).read_bytes()


async def download_reviewed_file(page, label="Download"):
    return await download_by_click(page, get_button(page.locator(".review"), label))


async def read_clipboard(page):
    await page.context.grant_permissions(["clipboard-read"])
    return await page.evaluate("(window.realClipboard ?? navigator.clipboard).readText()")


async def is_within_viewport(page):
    """Return whether the main elements fit in the viewport's width."""
    return await page.evaluate(
        """[...document.querySelectorAll("main, main :is(td, button, a, h1)")]
            .every((element) => element.getBoundingClientRect().right <= innerWidth)"""
    )
