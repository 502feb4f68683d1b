"""Editing a Word file through the client and the HTTP API."""

import asyncio
import base64
import json

import httpx2 as httpx
import pytest

from redraft import Client, InvalidRequest, JobFailed, SyncClient
from redraft.protocol.ceilings import Ceilings
from tests.support.scripted_model import build_error_response
from tests.support.web_server import run_web_server
from tests.support.word import build_plain_docx, render_redline
from tests.support.word_samples import (
    CLEAN_REDLINE,
    REPORT_DOCX,
    TRACKED_REDLINE,
    TYPO_STEP,
    build_commented_docx,
)


def replace_names(call):
    if call.instruction.startswith("Replace each person"):
        return call.passage.replace("Ida Novak", "[NAME]").replace("Tom Becker", "[NAME]")
    return None


async def test_client_sends_only_paragraph_texts(client, worker, redis_server, tmp_path):
    content, result = await client.edit_docx(REPORT_DOCX, [TYPO_STEP], job_id="report")
    submitted_texts = json.loads((await client.job("report").request())["text"])
    assert (render_redline(content), result.usage.calls > 0) == (TRACKED_REDLINE, True)
    assert submitted_texts == {"paragraph 1": "Feed teh cat.", "paragraph 2": "It is late."}

    (tmp_path / "a.docx").write_bytes(REPORT_DOCX)
    with SyncClient(redis_server.url, prefix="") as sync_client:
        edit_result = await asyncio.to_thread(
            sync_client.edit_docx, tmp_path / "a.docx", [TYPO_STEP], clean=True
        )
    assert render_redline(edit_result.content) == CLEAN_REDLINE


async def test_split_file_divides_token_budget_among_jobs(redis_server, worker, model):
    long_docx = build_plain_docx(*(f"Feed teh cat number {number}." for number in range(100)))
    model.script = lambda call: call.passage.replace("teh", "the").replace("number 99", "now")
    async with Client(
        redis_server.url, prefix="", ceilings=Ceilings(max_text_bytes=2000)
    ) as client:
        content, result = await client.edit_docx(
            long_docx, ["formal"], job_id="d", token_budget=90_000
        )
        token_budgets = [
            (await client.job(job_id).request())["token_budget"] for job_id in ("d", "d:2", "d:3")
        ]
        model.script = lambda call: build_error_response(400) if "99" in call.passage else None
        with pytest.raises(JobFailed):
            await client.edit_docx(long_docx, ["formal"])

    assert render_redline(content)[:99] == [
        f"Feed [-teh-][+the+] cat number {number}." for number in range(99)
    ]
    assert [notice.place for notice in result.unedited] == ["paragraph 100"]
    assert 89_990 < sum(token_budgets) <= 90_000


async def test_redaction_is_written_without_tracked_changes(client, worker, model):
    model.script = lambda call: call.passage.replace("Ida Novak", "[NAME]")
    content, _ = await client.edit_docx(build_plain_docx("Ask Ida Novak today."), ["redact"])
    assert render_redline(content) == ["Ask [NAME] today."]


async def test_intermediate_redaction_step_also_redacts_comments(client, worker, model):
    model.script = replace_names
    source = build_commented_docx("Ask Ida Novak about teh cat.", "Novak")
    content, result = await client.edit_docx(source, [TYPO_STEP, "redact", "cat -> dog"])

    assert render_redline(content) == ["Ask [NAME] about the dog."]
    assert render_redline(content, "word/comments.xml") == ["[NAME]"]
    assert ["did not read the comments" in doubt.reason for doubt in result.doubts] == [True]


async def test_download_redacts_comments_except_names_restored_by_reviewer(
    redis_server, client, worker, model
):
    model.script = replace_names
    source = build_commented_docx("Ask Ida Novak and Tom Becker.", "Ida Novak, Tom Becker")
    async with (
        run_web_server(redis_server.url) as url,
        httpx.AsyncClient(base_url=url) as http_client,
    ):

        def post_file(path, request):
            return http_client.post(
                path, files={"file": source}, data={"request": json.dumps(request)}
            )

        upload_body = (await post_file("/v1/files", {"name": "a.docx"})).json()
        metadata = {"redraft_file": upload_body["file"]}
        job = await client.fold(upload_body["text"], ["redact"], format="json", metadata=metadata)
        reviewed_text = (await job.result()).text.replace("and [NAME]", "and Tom Becker")
        download_response = await post_file(f"/v1/jobs/{job.id}/file", {"text": reviewed_text})

    assert render_redline(download_response.content) == ["Ask [NAME] and Tom Becker."]
    assert render_redline(download_response.content, "word/comments.xml") == ["[NAME], Tom Becker"]


async def test_invalid_file_or_request_submits_no_job(client):
    with pytest.raises(InvalidRequest, match="zip"):
        await client.edit_docx(b"plain text", [TYPO_STEP])
    with pytest.raises(InvalidRequest, match="steps: must not be empty"):
        await client.edit_docx(REPORT_DOCX)
    assert not (await client.jobs()).jobs


async def test_repeated_upload_returns_edit_without_second_call(redis_server, start_worker, model):
    form = {"files": {"file": REPORT_DOCX}, "data": {"request": json.dumps({"steps": [TYPO_STEP]})}}
    async with (
        run_web_server(redis_server.url) as url,
        httpx.AsyncClient(base_url=url, trust_env=False) as http_client,
    ):
        queued_response = await http_client.post("/v1/docx?wait=0", **form)
        await start_worker()
        key_header = {"Idempotency-Key": queued_response.json()["job_id"]}
        tracked_response = await http_client.post("/v1/docx", headers=key_header, **form)
        json_headers = key_header | {"Accept": "application/json"}
        clean_body = (
            await http_client.post("/v1/docx?clean=true&wait=0", headers=json_headers, **form)
        ).json()
        invalid_responses = [
            await http_client.post("/v1/docx", **form | {"files": {"file": b"text"}}),
            await http_client.post("/v1/docx", **form | {"data": {"request": "{"}}),
            await http_client.post("/v1/docx", files=form["files"]),
            await http_client.post("/v1/docx", content=REPORT_DOCX),
        ]

    assert (queued_response.status_code, tracked_response.headers["Redraft-Unedited"]) == (202, "0")
    assert (
        render_redline(tracked_response.content),
        render_redline(base64.b64decode(clean_body["file"])),
    ) == (
        TRACKED_REDLINE,
        CLEAN_REDLINE,
    )
    assert (clean_body["result"]["status"], len(model.get_calls("edit"))) == ("done", 1)
    assert [response.status_code for response in invalid_responses] == [422] * 4
