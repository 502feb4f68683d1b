"""Uploads work without a writable disk, and behind a proxy that closes idle connections."""

import base64
import json
import os
from io import BytesIO
from zipfile import ZipFile

import httpx2 as httpx
import pytest

from tests.support.scripted_model import build_error_response
from tests.support.web_server import run_web_server
from tests.support.word import build_plain_docx, render_redline

DOCX_CONTENT = build_plain_docx("Feed teh cat.")
EXPECTED_REDLINE = ["Feed [-teh-][+the+] cat."]
REQUEST = {"steps": ["teh -> the"]}


@pytest.fixture
async def http(redis_server, redis):
    """An httpx client for a server that streams any response which takes over 0.1 s."""
    async with (
        run_web_server(redis_server.url, REDRAFT_KEEP_ALIVE=0.1) as url,
        httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def build_form(content, request):
    return {"files": {"file": content}, "data": {"request": json.dumps(request)}}


async def test_upload_routes_accept_a_large_file_without_a_temporary_directory(
    http, worker, monkeypatch, tmp_path
):
    buffer = BytesIO(DOCX_CONTENT)
    with ZipFile(buffer, "a") as archive:
        archive.writestr("word/media/image1.png", os.urandom(3 << 20))
    content = buffer.getvalue()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))

    docx_response = await http.post("/v1/docx", **build_form(content, REQUEST))
    parsed_upload = (await http.post("/v1/files", **build_form(content, {"name": "a.docx"}))).json()
    file_fields = {
        "text": parsed_upload["text"],
        "format": "json",
        "metadata": {"redraft_file": parsed_upload["file"]},
    }
    job_id = (await http.post("/v1/jobs", json=file_fields | REQUEST)).json()["job_id"]
    text = (await http.get(f"/v1/jobs/{job_id}?wait=30")).json()["result"]["text"]
    download_response = await http.post(
        f"/v1/jobs/{job_id}/file", **build_form(content, {"text": text})
    )

    assert (
        render_redline(docx_response.content)
        == render_redline(download_response.content)
        == EXPECTED_REDLINE
    )


@pytest.mark.parametrize("accept", ["*/*", "application/json"])
async def test_slow_response_streams_a_prefix_and_is_a_valid_file(http, start_worker, accept):
    form, body = build_form(DOCX_CONTENT, REQUEST), b""
    async with http.stream("POST", "/v1/docx", headers={"Accept": accept}, **form) as response:
        async for chunk in response.aiter_raw():
            if len(body) < 3 <= len(body + chunk):  # No worker has run until now.
                await start_worker()
            body += chunk

    content = base64.b64decode(json.loads(body)["file"]) if "json" in accept else body
    assert (response.status_code, render_redline(content)) == (200, EXPECTED_REDLINE)
    assert content.startswith(b"PK\3\4")


async def test_repeated_upload_resumes_after_a_lost_response(http, start_worker, model):
    form = build_form(DOCX_CONTENT, REQUEST)
    async with http.stream("POST", "/v1/docx", **form) as lost_response:
        headers = {"Idempotency-Key": lost_response.headers["Redraft-Job-Id"]}
    await start_worker()
    repeated_response = await http.post("/v1/docx", headers=headers, **form)

    assert (render_redline(repeated_response.content), len(model.get_calls("edit"))) == (
        EXPECTED_REDLINE,
        1,
    )


async def test_job_failure_truncates_a_slow_response(http, start_worker, model):
    model.script = lambda call: build_error_response(400) if call.kind == "edit" else None
    form = build_form(DOCX_CONTENT, REQUEST)
    async with http.stream("POST", "/v1/docx", **form) as response:
        await start_worker()
        with pytest.raises(httpx.RemoteProtocolError):
            await response.aread()
    headers = {"Idempotency-Key": response.headers["Redraft-Job-Id"]}
    repeated_response = await http.post("/v1/docx?wait=30", headers=headers, **form)

    assert (repeated_response.status_code, repeated_response.json()["error"]["code"]) == (
        422,
        "model_error",
    )
