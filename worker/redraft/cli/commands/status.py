"""`redraft status`: the state of the queues, the workers, the rate limiters and the webhooks."""

from collections.abc import Iterator

from redraft.cli.connection import create_client
from redraft.cli.terminal.formatting import format_local_time
from redraft.cli.terminal.output import format_single_line, print_result
from redraft.protocol.reports import FleetReport, LimiterReport, WebhookReport, WorkerReport
from redraft.protocol.usage_counters import format_cost


async def show_fleet_status(as_json: bool) -> None:
    async with create_client() as client:
        report = await client.status()
    lines = (f"{label:9} {text}" for label, text in _format_rows(report))
    print_result(as_json, report, "\n".join(lines))


def _format_rows(report: FleetReport) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line."""
    counts = ", ".join(f"{count:,} {priority}" for priority, count in report.waiting.items())
    yield "waiting", f"{counts}; the oldest for {report.oldest_wait:.0f} s"
    yield "not due", f"{report.deferred:,} deferred, {report.held:,} held back"
    yield "running", f"{report.running:,}"
    yield "finished", f"{report.finished_last_minute:,} in the last minute"
    for model, cost in sorted(report.cost_today.items()):
        yield "spent", f"{format_single_line(model)}: {format_cost(cost)} since midnight UTC"
    for worker in report.workers:
        yield "worker", f"{worker.id}: {_format_worker(worker)}"
    if not report.workers:
        yield "worker", "none is running"
    for model, limiter in report.limiters.items():
        yield "limiter", f"{model}: {_format_limiter(limiter)}"
    for name, webhook in report.webhooks.items():
        details = _format_webhook(name, webhook, report.workers)
        yield "webhook", f"{format_single_line(name)}: {details}"


def _format_worker(worker: WorkerReport) -> str:
    details = [f"{worker.running} of {worker.slots} slots in use"]
    if worker.draining:
        details.append("draining")
    for model, reason in worker.paused.items():
        details.append(f"{model} is paused: {format_single_line(reason)}")
    for model, fallback_model in worker.stand_ins.items():
        details.append(f"{fallback_model} stands in for {model}")
    if worker.waiting:
        details.append(f"waiting: {worker.waiting}")
    return "; ".join(details)


def _format_limiter(limiter: LimiterReport) -> str:
    details = []
    if limiter.rpm:
        details.append(f"{limiter.rpm:,.0f} requests a minute")
    if limiter.tpm:
        details.append(f"{limiter.tpm:,.0f} tokens a minute")
    if limiter.held_until:
        details.append(f"held until {format_local_time(limiter.held_until)}")
    return ", ".join(details) or "no limit met so far"


def _format_webhook(name: str, webhook: WebhookReport, workers: list[WorkerReport]) -> str:
    counts = (
        f"{webhook.pending:,} to deliver, {webhook.failing:,} failing, "
        f"{webhook.given_up:,} given up"
    )
    if workers and not any(name in worker.webhooks for worker in workers):
        return f"{counts}; no worker has this webhook"
    return f"{counts}; {webhook.last_error}" if webhook.last_error else counts
