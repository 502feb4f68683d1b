"""Jobs on files of entries, through a worker: plugins, refining, the cache and pipelines."""

import json

import pytest

from redraft import Finding, JobFailed, Plugin
from tests.support.editing import create_paragraph_responder, fix_typos
from tests.support.editing_samples import BUTTON_TRANSLATIONS, MENU_LABELS, MENU_NOUNS, PRODUCT_CSV
from tests.support.scripted_model import build_error_response, build_review_reply

plugin = Plugin()


@plugin.step
def insert_trademark_sign(text: str) -> str:
    return text.replace("(tm)", '"™"')


@plugin.check
def check_no_shouting(source: str, edited: str) -> list[Finding]:
    return [Finding(f"“{source}” must not shout")] if "!" in edited else []


async def test_plugins_receive_one_entry_at_a_time(client, start_worker, model):
    await start_worker(f"{__name__}:plugin")
    model.script = lambda call: call.passage.replace("!", ".") if "shout" in call.prompt else None
    job = await client.fold(
        '{"a": "Acme(tm) cups", "b": "Buy now!"}',
        [{"use": "insert_trademark_sign"}, "formal"],
        format="json",
        rules={"fields": {"b": {"checks": ["check_no_shouting"]}}},
    )

    assert json.loads((await job.result()).text) == {"a": 'Acme"™" cups', "b": "Buy now."}
    assert "“Buy now!” must not shout" in model.calls[-1].prompt


async def test_review_sees_the_entries_without_the_file_syntax(client, worker, model):
    def reply_to_call(call):
        if call.kind == "review":
            return build_review_reply("teh" not in call.passage, "Fix the spelling.")
        return fix_typos(call.passage) if call.kind == "edit" else None

    model.script = reply_to_call
    job = await client.refine('{"teh": "teh cat", "b": "a dog"}', "correct spelling", format="json")
    result = await job.result()

    assert (result.text, result.approved) == ('{"teh": "the cat", "b": "a dog"}', True)
    assert [call.passage for call in model.get_calls("review")] == [
        "teh cat\n\na dog",
        "the cat\n\na dog",
    ]


async def test_refine_revises_only_the_entry_that_violates_a_rule(client, worker, model):
    model.script = lambda call: call.passage.replace("cheap ", "") if call.kind == "edit" else None
    job = await client.refine(
        '["a cheap cup", "a dog"]', format="json", rules={"banned": ["cheap"]}
    )

    assert (await job.result()).text == '["a cup", "a dog"]'
    assert [call.passage for call in model.get_calls("edit")] == ["a cheap cup"]
    assert (await job.log())[1].feedback == "0: “cheap” is banned"


async def test_dry_run_counts_batch_calls_and_a_cached_rerun_makes_none(client, worker, model):
    model.script = lambda call: fix_typos(call.passage).replace(
        "Open this", "Open 7" if "\n" in call.passage else "Open this"
    )
    request = {
        "text": json.dumps(MENU_LABELS),
        "steps": ["formal"],
        "format": "json",
        "cache": True,
    }
    estimate = (await (await client.submit(request | {"dry_run": True})).result()).estimate
    first_result, second_result = [await (await client.submit(request)).result() for _ in range(2)]

    assert first_result.usage.calls == estimate.calls + len(MENU_NOUNS)
    assert (second_result.text, second_result.usage.calls) == (first_result.text, 0)


async def test_retried_job_repeats_no_batch_call(client, worker, model):
    model.script = lambda call: create_paragraph_responder(BUTTON_TRANSLATIONS)(call.passage)
    text = json.dumps([*BUTTON_TRANSLATIONS, "The order has been sent to you"])
    job = await client.fold(text, ["translate:German"], format="json")
    with pytest.raises(JobFailed, match=r"untranslated check: .* at 12"):
        await job.result()
    result = await (await job.retry(partial=True)).result()

    assert [notice.place for notice in result.unedited] == ["12"]
    assert sum("Save" in call.passage for call in model.calls) == 1


async def test_pipeline_sets_the_format_the_fields_and_their_rules(
    client, start_worker, write_config_file
):
    rules = {"fields": {"title": {"max_chars": 8}}}
    write_config_file(
        {"shop": {"steps": ["formal"], "format": "csv", "fields": ["title"], "rules": rules}}
    )
    await start_worker()
    request_rules = {"fields": {"title": {"banned": ["oak"]}}}
    result = await (
        await client.fold(PRODUCT_CSV, pipeline="shop", rules=request_rules, partial=True)
    ).result()

    assert {notice.check for notice in result.unedited if notice.place == "row 3, title"} == {
        "max_chars",
        "banned",
    }


async def test_content_filter_on_one_entry_leaves_the_others_edited(client, worker, model):
    model.script = lambda call: (
        build_error_response(400, code="content_filter")
        if "knife" in call.passage
        else fix_typos(call.passage)
    )
    job = await client.fold('["teh cup", "teh knife", "teh desk"]', ["formal"], format="json")
    result = await job.result()

    assert json.loads(result.text) == ["the cup", "teh knife", "the desk"]
    assert [(notice.place, notice.check) for notice in result.unedited] == [("1", "refused")]
