"""A provider's content filter affects only the text that it blocks."""

import pytest

from tests.support.providers import build_access_denied_page, make_filter_script
from tests.support.scripted_model import build_error_response
from tests.support.simple_jobs import run_fold
from tests.support.waiting import wait_for_failure

FILTER_RESPONSE_BUILDERS = {
    "openrouter filter": lambda: build_error_response(
        403, "Request blocked by content filter", code=403
    ),
    "openrouter injection": lambda: build_error_response(
        403, "Request blocked: prompt injection patterns detected"
    ),
    "openai misalignment": lambda: build_error_response(
        403, "Stopped.", code="misalignment_policy_violation"
    ),
    "openai bio": lambda: build_error_response(400, "Stopped.", code="bio_policy"),
    "deepseek": lambda: build_error_response(400, "Content Exists Risk"),
    "under http 200": lambda: build_error_response(
        200, "Request blocked by content filter", code=403
    ),
    "unknown wording": build_access_denied_page,
}


def build_paragraphs(paragraph_count, blocked_index):
    paragraphs = [
        f"Part {index} is about a cat. " + "It sat on the mat. " * 12
        for index in range(paragraph_count)
    ]
    paragraphs[blocked_index] += "It had a knife."
    return [paragraph.strip() for paragraph in paragraphs]


@pytest.mark.parametrize("filter_name", FILTER_RESPONSE_BUILDERS)
async def test_content_filter_leaves_only_its_paragraph_unedited(
    worker, client, model, filter_name
):
    model.script = make_filter_script(FILTER_RESPONSE_BUILDERS[filter_name])
    paragraphs = build_paragraphs(12, blocked_index=5)
    result = await run_fold(client, "\n\n".join(paragraphs), ["cat -> dog"], partial=True)

    expected_paragraphs = [
        text if "knife" in text else text.replace("cat", "dog") for text in paragraphs
    ]
    assert result.text.split("\n\n") == expected_paragraphs
    notices = [(notice.check, notice.text) for notice in result.unedited]
    assert notices == [("refused", paragraphs[5])]
    assert bool(model.get_calls("probe")) == (filter_name == "unknown wording")


async def test_blocked_context_does_not_block_the_next_section(worker, client, model):
    model.script = make_filter_script(FILTER_RESPONSE_BUILDERS["deepseek"])
    filler = "It sat on the mat all day. " * 60
    step = {"instruction": "cat -> dog", "scope": "sections"}
    result = await run_fold(client, f"{filler}A knife.\n\n{filler}A cat.", [step])

    assert result.text == f"{filler}A knife.\n\n{filler}A dog."


async def test_refused_part_fails_a_redaction_unless_partial(worker, client, model):
    model.script = make_filter_script(FILTER_RESPONSE_BUILDERS["openai bio"])
    text = "\n\n".join(build_paragraphs(3, blocked_index=1))
    failure = await wait_for_failure(await client.fold(text, ["redact"]))

    assert failure.code == "refused"
    assert "partial" in failure.message


async def test_refused_review_does_not_fail_a_partial_job(worker, client, model):
    model.script = make_filter_script(FILTER_RESPONSE_BUILDERS["openai misalignment"])
    text = "\n\n".join(build_paragraphs(3, blocked_index=1))
    result = await (await client.refine(text, partial=True)).result()

    assert (result.text, result.approved) == (text, False)
    assert [notice.check for notice in result.unedited] == ["refused"]
