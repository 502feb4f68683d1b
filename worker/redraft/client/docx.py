"""Plans the jobs that edit a Word file, and builds the output file from their results.

`Client.edit_docx` and the HTTP server share these functions, but wait for the jobs differently.

A plan has the job requests for one file, and the function that assembles their results. A pipeline
is a named set of default request fields, which workers publish.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from redraft.client.files import fetch_job_outputs
from redraft.client.handles import Job
from redraft.cpu.scheduler import run_cpu_bound
from redraft.files.options import FileOptions
from redraft.files.plan import Plan, plan_file
from redraft.files.sources.word import EditedDocx, estimate_work_size, open_word_source
from redraft.formats.registry import DOCX
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.results import Result

if TYPE_CHECKING:
    from redraft.client.client import Client


async def plan_docx(
    client: Client, content: bytes, request: Mapping[str, Any], max_text_bytes: int, *, clean: bool
) -> Plan:
    """Plan the jobs that apply `request`, which has no `text`, to the Word file `content`.

    Nothing is enqueued. `max_text_bytes` limits each job's text. With `clean`, the output has no
    tracked changes. Raises InvalidRequest if `request` is invalid or its pipeline is unpublished.
    """
    await client.validate({**request, "text": "{}", "format": DOCX.job_format})
    pipeline_name = request.get("pipeline")
    pipelines = await client.pipelines() if pipeline_name else {}
    # The pipeline's steps determine whether the file is redacted, so planning needs the pipeline.
    if pipeline_name and pipeline_name not in pipelines:
        raise InvalidRequest(
            f"pipeline: no worker has published {pipeline_name!r} yet; "
            "start a worker that defines the pipeline"
        )
    source = open_word_source(content, FileOptions(request, pipelines, max_text_bytes, clean))
    return await run_cpu_bound(estimate_work_size(content), partial(plan_file, source))


async def build_docx(
    content: bytes, plan: Plan, jobs: Sequence[Job], results: Sequence[Result]
) -> EditedDocx:
    """Apply the `results` of the plan's `jobs` to the Word file `content`. Raises JobFailed."""
    job_outputs = await fetch_job_outputs(plan, jobs, results)
    output = await run_cpu_bound(
        estimate_work_size(content), partial(plan.build_output, job_outputs)
    )
    assert isinstance(output.content, bytes)
    return EditedDocx(output.content, output.result)
