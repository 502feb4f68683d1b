"""Declares every command and its options. A docstring here is the command's help text.

The implementations in `commands/` are imported lazily, so that `--help` is fast. A command with
many options passes each option by name, as `**locals()`.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from redraft.protocol.formats import AnyFormat, FileFormat, Format
lazy from redraft.cli.command_runner import run_command
lazy from redraft.cli.commands import groups, jobs, long_running
lazy from redraft.cli.commands.chat import run_chat
lazy from redraft.cli.commands.doctor import run_doctor
lazy from redraft.cli.commands.edit.command import run_edit
lazy from redraft.cli.commands.status import show_fleet_status
lazy from redraft.cli.commands.submit import submit_jobs

app = Typer(
    help="LLM text editing as a background service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
group_app = Typer(help="Manage the jobs of a group.", no_args_is_help=True)

JobIdArgument = Annotated[str, Argument(metavar="JOB_ID")]
GroupNameArgument = Annotated[str, Argument(metavar="GROUP")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object per line.")]
StepsOption = Annotated[
    list[str] | None, Option("--step", "-s", help="An instruction or a preset. Repeatable.")
]
RefineOption = Annotated[bool, Option("--refine", help="Review and revise until approved.")]
CriteriaOption = Annotated[str | None, Option(help="The criteria of the review. Implies --refine.")]
MaxRevisionsOption = Annotated[
    int | None, Option(help="The maximum number of revisions by --refine.")
]
GuideOption = Annotated[
    str | None, Option(metavar="FILE|TEXT", help="A style guide, sent with every step.")
]
GlossaryOption = Annotated[
    Path | None, Option(metavar="FILE", help="Terms and their replacements: CSV, TSV or JSON.")
]
BannedOption = Annotated[list[str] | None, Option(help="A word or phrase to avoid. Repeatable.")]
MaxCharsOption = Annotated[
    list[str] | None,
    Option(metavar="[FIELD=]N", help="The maximum number of characters in the result or a field."),
]
MaxWordsOption = Annotated[
    list[str] | None,
    Option(metavar="[FIELD=]N", help="The maximum number of words in the result or a field."),
]
PipelineOption = Annotated[
    str | None, Option(metavar="NAME", help="A pipeline that redraft.toml defines.")
]
PluginsOption = Annotated[
    list[str] | None,
    Option("--plugin", metavar="MODULE:NAME", help="A plugin to load. Repeatable."),
]
KeepOption = Annotated[list[str] | None, Option(help="A term to leave unchanged. Repeatable.")]
PartialOption = Annotated[
    bool | None,
    Option("--partial", help="Accept a translation or a redaction that has unedited parts."),
]
ModelOption = Annotated[str | None, Option(help="One of the models that the workers allow.")]
FORMAT_OPTION = Option(help="[default: by file extension]")
FieldsOption = Annotated[
    list[str] | None,
    Option("--field", metavar="NAME", help="A JSON key or a CSV column to edit. Repeatable."),
]
EncodingOption = Annotated[str, Option(help="The encoding of input that has no byte order mark.")]
FleetOption = Annotated[
    bool, Option("--fleet", help="Use the workers at REDIS_URL, not a private worker.")
]
CacheOption = Annotated[bool | None, Option("--cache", help="Reuse the fleet's cached replies.")]
AppsOption = Annotated[
    list[str] | None,
    Option("--app", metavar="MODULE:NAME", help="An app to load. Repeatable."),
]
DataDirectoryOption = Annotated[Path, Option("--data", help="The data directory of Redis.")]
PortOption = Annotated[int | None, Option(help="[default: PORT, or 8000]")]
TokenBudgetOption = Annotated[int | None, Option(help="The maximum number of tokens for a job.")]
MaxCostOption = Annotated[float | None, Option(help="The maximum cost of a job, in dollars.")]
TierOption = Annotated[
    Literal["standard", "flex"] | None,
    Option(help="flex has half the price, and a higher latency."),
]
DryRunOption = Annotated[
    bool | None, Option("--dry-run", help="Estimate the cost without calling a model.")
]
ReviewModelOption = Annotated[str | None, Option(help="The model that reviews. Implies --refine.")]
TimeoutOption = Annotated[float | None, Option(help="The maximum run time of a job, in seconds.")]
DeadlineOption = Annotated[
    float | None, Option(help="The maximum total time of a job, including waits, in seconds.")
]


@app.command("edit")
def edit_files(
    paths: Annotated[list[Path] | None, Argument(metavar="[FILE]...")] = None,
    steps: StepsOption = None,
    pipeline: PipelineOption = None,
    refine: RefineOption = False,
    criteria: CriteriaOption = None,
    max_revisions: MaxRevisionsOption = None,
    guide: GuideOption = None,
    keep: KeepOption = None,
    glossary: GlossaryOption = None,
    banned: BannedOption = None,
    max_chars: MaxCharsOption = None,
    max_words: MaxWordsOption = None,
    partial: PartialOption = None,
    model: ModelOption = None,
    review_model: ReviewModelOption = None,
    dry_run: DryRunOption = None,
    format: Annotated[FileFormat | None, FORMAT_OPTION] = None,
    fields: FieldsOption = None,
    token_budget: TokenBudgetOption = None,
    max_cost: MaxCostOption = None,
    tier: TierOption = None,
    timeout: TimeoutOption = None,
    deadline: DeadlineOption = None,
    prints_patch: Annotated[bool, Option("--diff", help="Print a patch for `git apply`.")] = False,
    prints_diagnostics: Annotated[
        bool, Option("--rdjsonl", help="Print suggestions for reviewdog.")
    ] = False,
    base_ref: Annotated[
        str | None,
        Option("--since", metavar="REF", help="Edit only what changed since this git commit."),
    ] = None,
    omits_tracked_changes: Annotated[
        bool, Option("--clean", help="Write a Word file without tracked changes.")
    ] = False,
    is_check_mode: Annotated[
        bool, Option("--check", help="Exit with 1 if a file would change, or has unedited parts.")
    ] = False,
    output_argument: Annotated[
        str | None,
        Option("--out", metavar="PATH", help="Write to this file, or under this directory."),
    ] = None,
    dismisses_conflicts: Annotated[
        bool, Option("--resolved", help="With --out, dismiss the previously reported conflicts.")
    ] = False,
    in_place: Annotated[bool, Option("--in-place", help="Overwrite the files.")] = False,
    exclude_globs: Annotated[
        list[str] | None, Option("--exclude", help="A glob to skip. Repeatable.")
    ] = None,
    cache_directory: Annotated[
        Path | None, Option("--cache-dir", help="A directory that caches replies across runs.")
    ] = None,
    cache: CacheOption = None,
    plugins: PluginsOption = None,
    encoding: EncodingOption = "utf-8",
    use_fleet: FleetOption = False,
    as_json: JsonOption = False,
) -> None:
    """Edit files, directories or standard input.

    Presets: proofread, shorten, simplify, formal, markdown, redact, translate:LANGUAGE.
    """
    run_command(run_edit, **locals())


@app.command("chat")
def start_chat(
    path: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A document, saved after each edit.")
    ] = None,
    app: Annotated[str, Option(help="MODULE:NAME or, with --fleet, an app's name.")] = "document",
    guide: GuideOption = None,
    keep: KeepOption = None,
    format: Annotated[Format | None, FORMAT_OPTION] = None,
    session_id: Annotated[
        str | None, Option("--session", help="The id of a session to store or resume.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    use_fleet: FleetOption = False,
    as_json: JsonOption = False,
) -> None:
    """Edit a document, or control another app, in a conversation."""
    run_command(run_chat, **locals())


@app.command("worker")
def start_worker(apps: AppsOption = None, plugins: PluginsOption = None) -> None:
    """Run jobs from the queue until SIGTERM, then drain."""
    run_command(long_running.run_worker, apps, plugins)


@app.command("serve")
def start_web_server(
    host: Annotated[str | None, Option(help="[default: REDRAFT_HOST, or 127.0.0.1]")] = None,
    port: PortOption = None,
) -> None:
    """Serve the HTTP API and the page."""
    run_command(long_running.run_web_server, host, port)


@app.command("dev")
def start_dev_stack(
    apps: AppsOption = None,
    plugins: PluginsOption = None,
    port: PortOption = None,
    redis_port: Annotated[int | None, Option(help="[default: 6379, if available]")] = None,
    data_directory: DataDirectoryOption = Path(".redraft"),
    use_fleet: Annotated[bool, Option("--fleet", help="Use the Redis at REDIS_URL.")] = False,
) -> None:
    """Run a persistent local Redis, a worker and the page."""
    run_command(
        long_running.run_dev_stack, apps, plugins, port, redis_port, data_directory, use_fleet
    )


@app.command("submit")
def submit_requests(
    path: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A text or, without steps, JSON Lines.")
    ] = None,
    steps: StepsOption = None,
    pipeline: PipelineOption = None,
    refine: RefineOption = False,
    criteria: CriteriaOption = None,
    max_revisions: MaxRevisionsOption = None,
    guide: GuideOption = None,
    keep: KeepOption = None,
    glossary: GlossaryOption = None,
    banned: BannedOption = None,
    max_chars: MaxCharsOption = None,
    max_words: MaxWordsOption = None,
    partial: PartialOption = None,
    model: ModelOption = None,
    review_model: ReviewModelOption = None,
    dry_run: DryRunOption = None,
    format: Annotated[AnyFormat | None, FORMAT_OPTION] = None,
    fields: FieldsOption = None,
    token_budget: TokenBudgetOption = None,
    max_cost: MaxCostOption = None,
    tier: TierOption = None,
    timeout: TimeoutOption = None,
    deadline: DeadlineOption = None,
    cache: CacheOption = None,
    job_id: Annotated[str | None, Option("--id", help="The idempotency key.")] = None,
    group: Annotated[str | None, Option(help="The group to add the jobs to.")] = None,
    webhook: Annotated[
        str | None, Option(metavar="NAME", help="The webhook to notify as each job ends.")
    ] = None,
    priority: Annotated[Literal["high", "normal", "low"] | None, Option()] = None,
    delay: Annotated[
        float | None, Option(help="The delay before the jobs start, in seconds.")
    ] = None,
    encoding: EncodingOption = "utf-8",
    as_json: JsonOption = False,
) -> None:
    """Enqueue one text, or a JSON Lines file of requests, and print the job ids."""
    run_command(submit_jobs, **locals())


@app.command("watch")
def watch_job(job_id: JobIdArgument, as_json: JsonOption = False) -> None:
    """Follow a job: word diffs on a terminal, JSON lines in a pipe."""
    run_command(jobs.watch_job, job_id, as_json)


@app.command("show")
def show_job(job_id: JobIdArgument, as_json: JsonOption = False) -> None:
    """Print a job's stored events."""
    run_command(jobs.show_job, job_id, as_json)


@app.command("jobs")
def list_jobs(
    status: Annotated[
        Literal["waiting", "running", "done", "failed", "cancelled", "retried"] | None, Option()
    ] = None,
    group: str | None = None,
    limit: int = 50,
    cursor: Annotated[str | None, Option(help="The cursor that the previous page printed.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List jobs."""
    run_command(jobs.list_jobs, status, group, limit, cursor, as_json)


@app.command("cancel")
def cancel_job(job_id: JobIdArgument, as_json: JsonOption = False) -> None:
    """Cancel a waiting or running job. Its revisions are kept."""
    run_command(jobs.cancel_job, job_id, as_json)


@app.command("retry")
def retry_job(
    job_id: JobIdArgument,
    token_budget: TokenBudgetOption = None,
    max_cost: MaxCostOption = None,
    tier: TierOption = None,
    timeout: TimeoutOption = None,
    deadline: DeadlineOption = None,
    partial: PartialOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a failed job again under a new id, reusing its accepted replies."""
    run_command(jobs.retry_job, **locals())


@app.command("delete")
def delete_job(job_id: JobIdArgument, as_json: JsonOption = False) -> None:
    """Delete a job with all of its text."""
    run_command(jobs.delete_job, job_id, as_json)


@app.command("status")
def show_status(as_json: JsonOption = False) -> None:
    """Show the workers, the queues, the limiters, today's cost and failing webhooks."""
    run_command(show_fleet_status, as_json)


@app.command("doctor")
def check_setup(
    model: Annotated[str | None, Option(help="Check only this model.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check Redis's settings, and test each model with an edit, a review and a tool call."""
    run_command(run_doctor, model, as_json)


app.add_typer(group_app, name="group")


@group_app.command("status")
def show_group_status(
    group_name: GroupNameArgument,
    waits_for_jobs: Annotated[
        bool, Option("--follow", help="Show progress until all jobs have ended.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the group's job counts, token usage and cost."""
    run_command(groups.show_group_status, group_name, waits_for_jobs, as_json)


@group_app.command("export")
def export_group(
    group_name: GroupNameArgument,
    status: Annotated[Literal["done", "failed", "cancelled"] | None, Option()] = None,
) -> None:
    """Print the finished jobs' results as JSON Lines."""
    run_command(groups.export_group, group_name, status)


@group_app.command("cancel")
def cancel_group(group_name: GroupNameArgument, as_json: JsonOption = False) -> None:
    """Cancel every unfinished job."""
    run_command(groups.cancel_group, group_name, as_json)


@group_app.command("delete")
def delete_group(group_name: GroupNameArgument, as_json: JsonOption = False) -> None:
    """Delete every job of the group, with all of its text."""
    run_command(groups.delete_group, group_name, as_json)


@group_app.command("retry")
def retry_group(
    group_name: GroupNameArgument,
    error_code: Annotated[
        str | None, Option("--code", help="Only this error code, or `cancelled`.")
    ] = None,
    token_budget: TokenBudgetOption = None,
    max_cost: MaxCostOption = None,
    tier: TierOption = None,
    timeout: TimeoutOption = None,
    deadline: DeadlineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Retry the failed jobs."""
    run_command(groups.retry_group, **locals())


@group_app.command("cap")
def set_group_cap(
    group_name: GroupNameArgument,
    token_cap: Annotated[int | None, Argument(metavar="TOKENS")] = None,
    cost_cap: Annotated[
        float | None, Option("--cost", "--max-cost", help="The cost cap, in dollars.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Set the token or cost cap that pauses the group's jobs. Without a value, remove both caps."""
    run_command(groups.set_group_cap, group_name, token_cap, cost_cap, as_json)


@group_app.command("notify")
def set_group_webhook(
    group_name: GroupNameArgument,
    webhook: Annotated[str, Argument(metavar="WEBHOOK")],
    as_json: JsonOption = False,
) -> None:
    """Notify a webhook once, when all of the group's jobs have ended."""
    run_command(groups.set_group_webhook, group_name, webhook, as_json)
