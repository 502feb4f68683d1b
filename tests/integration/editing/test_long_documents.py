"""Editing long documents in sections, through Redis and a worker."""

import pytest

from tests.support.providers import ReplyGate
from tests.support.scripted_model import (
    build_completion,
    build_error_response,
    build_question_reply,
    build_review_reply,
    default_reply,
    hang_forever,
)
from tests.support.waiting import collect_event_types, subscribe_to_events, wait_for_failure

pytestmark = pytest.mark.usefixtures("worker")
PARAGRAPHS = [
    f"Paragraph {number} is about a cat. " + "It sat on the mat. " * 40 + "End."
    for number in range(30)
]
LONG_TEXT = "\n\n".join(PARAGRAPHS) + "\n"


async def test_sections_are_edited_concurrently_with_context_and_progress(client, model, redis):
    model.script = gate = ReplyGate(lambda call: call.kind == "edit")
    async with subscribe_to_events(redis, "one") as events:
        job = await client.fold(
            LONG_TEXT, ["cat -> dog"] * 2, guide="Be brief.", changes=True, job_id="one"
        )
        await model.wait_until(lambda: model.in_flight_count >= 15)
        gate.release()
        progress = [event async for event in events if event.type == "progress"]

    assert progress[-1].done == progress[-1].total >= 15
    result = await job.result()
    assert result.text == LONG_TEXT.replace("cat", "dog")
    assert {(change.before, change.after) for change in result.changes} == {("cat", "dog")}
    assert len(model.get_calls("question")) == 1
    edits = model.get_calls("edit")
    assert all("Be brief." in call.messages[0]["content"] for call in edits)
    assert sum("For context" in call.prompt for call in edits) == len(edits) - 2


async def test_instruction_is_not_classified_unless_needed(client, model):
    await (await client.fold("A short text about a cat.", ["cat -> dog"])).result()
    await (
        await client.fold(LONG_TEXT, ["proofread", {"instruction": "x", "scope": "sections"}])
    ).result()

    assert not model.get_calls("question")


async def test_instruction_classification_is_cached_across_jobs(client, model):
    for text in (LONG_TEXT, LONG_TEXT.replace("cat", "rat")):
        await (await client.fold(text, ["mat -> rug"])).result()

    assert len(model.get_calls("question")) == 1


async def test_summary_gets_whole_text_or_fails_as_too_long(client, model):
    def create_summary_script(build_reply):
        return lambda call: (
            build_question_reply(call, "whole removes")
            if call.kind == "question"
            else build_reply()
        )

    model.script = create_summary_script(lambda: "Cats sat.")
    assert (await (await client.fold(LONG_TEXT, ["sum it up"])).result()).text == "Cats sat.\n"

    model.script = create_summary_script(
        lambda: build_error_response(400, "maximum context length")
    )
    assert (await wait_for_failure(await client.fold(LONG_TEXT, ["sum it up"]))).code == "too_long"
    assert {call.passage for call in model.get_calls("edit")} == {LONG_TEXT.strip()}


@pytest.mark.parametrize(
    "build_failure",
    [
        lambda: build_completion("Para", "length"),
        lambda: build_error_response(400, "maximum context length"),
    ],
)
@pytest.mark.parametrize("text", [LONG_TEXT, PARAGRAPHS[0]], ids=["long", "short"])
async def test_section_over_model_limit_is_split_further(client, model, build_failure, text):
    model.script = lambda call: build_failure() if len(call.passage) > 500 else None
    job = await client.fold(text, ["cat -> dog"], max_attempts=1)

    assert (await job.result()).text == text.replace("cat", "dog")


def reply_with_wrong_number(call):
    return default_reply(call).replace("Paragraph 17 ", "Paragraph 71 ").replace("cat", "dog")


async def test_invalid_sentence_is_reverted_and_listed_as_unedited(client, model):
    model.script = reply_with_wrong_number
    job = await client.fold(LONG_TEXT, ["formal"])
    result = await job.result()

    assert result.text == LONG_TEXT.replace("cat", "dog").replace(
        "17 is about a dog", "17 is about a cat"
    )
    (notice,) = result.unedited
    assert (notice.step, notice.text, notice.check) == (
        1,
        "Paragraph 17 is about a cat.",
        "numbers",
    )
    assert await collect_event_types(job) == ["started", "retry", "retry", "revision", "finished"]
    assert (await job.log())[-2].unedited == result.unedited
    assert "doubts" not in result.model_dump()


async def test_retry_calls_model_only_for_failed_paragraph(client, model):
    model.script = lambda call: call.passage
    text = LONG_TEXT.replace("Paragraph 17 is about", "Paragraph 17 is from ida@example.org about")
    job = await client.fold(text, ["redact"])
    assert "contacts check" in (await wait_for_failure(job)).message

    model.script = lambda call: call.passage.replace("ida@example.org", "[EMAIL]")
    result = await (await job.retry()).result()
    assert (result.text, result.usage.calls) == (text.replace("ida@example.org", "[EMAIL]"), 1)


async def test_retry_with_different_guide_reuses_no_reply(client, model):
    for overrides, expected_call_count in (
        ({}, 1),
        ({"guide": "Be bold."}, 2),
        ({"guide": None}, 2),
    ):
        model.queue_replies(None, build_error_response(400))
        job = await client.fold("a cat", ["cat -> dog", "dog -> fox"], guide="Be brief.")
        await wait_for_failure(job)

        assert (await (await job.retry(**overrides)).result()).usage.calls == expected_call_count


async def test_output_of_markdown_preset_is_parsed_as_markdown_by_later_steps(client, model):
    model.script = lambda call: (
        "Run teh code.\n\n```\nteh = 1\n```"
        if "Markdown" in call.instruction
        else call.passage.replace("teh", "the")
    )
    job = await client.fold(
        "<p>Run teh code.</p><pre>teh = 1</pre>", ["markdown", "proofread"], format="html"
    )

    assert (await job.result()).text == "Run the code.\n\n```\nteh = 1\n```"


async def test_repeatedly_failing_section_is_edited_by_paragraph(client, model):
    model.script = lambda call: default_reply(call).partition("\n\n")[0]
    job = await client.fold(LONG_TEXT, ["cat -> dog"], max_attempts=2)

    assert (await job.result()).text == LONG_TEXT.replace("cat", "dog")


async def test_requeued_job_repeats_only_unfinished_section(
    worker, start_worker, client, model, redis
):
    model.script = lambda call: hang_forever() if "Paragraph 17 " in call.passage else None
    async with subscribe_to_events(redis, "one") as events:
        job = await client.fold(LONG_TEXT, ["proofread"], job_id="one")
        await anext(
            event
            async for event in events
            if event.type == "progress" and event.done == event.total - 1
        )
    await model.wait_until(lambda: model.in_flight_count == 1)
    call_count = len(model.calls)
    worker.stop()
    worker.stop()
    model.queue_replies()
    await start_worker()

    assert (await job.result()).text == LONG_TEXT
    assert len(model.calls) == call_count + 1


async def test_refinement_revises_only_rejected_sections(client, model):
    def respond(call):
        if call.kind == "review" and "Paragraph 17 is about a cat" in call.passage:
            return build_review_reply(False, "cat -> dog")

    model.script = respond
    job = await client.refine(LONG_TEXT, "no cats in 17")
    result = await job.result()

    assert result.stop_reason == "approved"
    assert 1 <= result.text.count("dog") <= 2
    assert len(model.get_calls("edit")) == 1
    assert model.calls[-2].kind == "edit"
    assert (await job.log())[1].feedback.startswith("Section ")


async def test_cache_repeats_only_changed_sections_and_is_deleted_with_its_job(
    client, model, redis
):
    first_job = await client.fold(LONG_TEXT, ["cat -> dog"], cache=True)
    await first_job.result()
    changed_text = LONG_TEXT.replace("Paragraph 17 is about", "Paragraph 17 is all about")
    second_result = await (await client.fold(changed_text, ["cat -> dog"], cache=True)).result()

    assert second_result.text == changed_text.replace("cat", "dog")
    assert 1 <= second_result.usage.calls <= 2
    assert (await (await client.fold(LONG_TEXT, ["cat -> dog"])).result()).usage.calls > 15
    await first_job.delete()
    assert len(await redis.keys("redraft:cache:*")) < len(model.get_calls("edit")) / 4


@pytest.mark.parametrize(
    "build_bad_reply",
    [lambda: build_completion("Para", "length"), lambda: "Para"],
    ids=["truncated", "invalid"],
)
async def test_cached_rerun_makes_no_call_for_a_split_section(client, model, build_bad_reply):
    model.script = lambda call: build_bad_reply() if "\n\n" in call.passage else None
    first_result, second_result = [
        await (await client.fold(LONG_TEXT, ["cat -> dog"], cache=True)).result() for _ in range(2)
    ]

    assert first_result.usage.calls > len(PARAGRAPHS) + 1
    assert (second_result.text, second_result.usage.calls) == (LONG_TEXT.replace("cat", "dog"), 0)


async def test_rejected_cached_reply_consumes_no_attempt(client, model):
    model.queue_replies("It costs 20.")
    lenient_step = {"instruction": "tidy it", "wording": "any"}
    await (await client.fold("It costs 10.", [lenient_step], cache=True)).result()
    strict_step = lenient_step | {"wording": "reworded"}
    job = await client.fold("It costs 10.", [strict_step], cache=True, max_attempts=1)

    assert (await job.result()).text == "It costs 10."
    assert await collect_event_types(job) == ["started", "revision", "finished"]


async def test_revision_can_remove_sentence_that_review_rejects(client, model):
    model.queue_replies(
        build_review_reply(False, "It is boastful."), "We ship daily. Returns are free."
    )
    job = await client.refine("We ship daily. This is truly revolutionary! Returns are free.")

    assert (await job.result()).text == "We ship daily. Returns are free."
