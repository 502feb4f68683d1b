"""The checks of `redraft doctor`, which tests Redis and each model without running a job."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Literal, NamedTuple

from redraft.config.models import ModelConfig
from redraft.config.settings import Settings
from redraft.editing.document_editor import DocumentEditor
from redraft.editing.review_baseline import ReviewBaseline
from redraft.editing.reviewer import Reviewer
from redraft.formats.registry import MARKDOWN
from redraft.llm.completion import CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.prices import ModelPricing
from redraft.llm.prompt_adapter import build_request, fetch_reply
from redraft.llm.provider import Provider
from redraft.llm.transport import Transport
from redraft.model import (
    AcceptedReply,
    ContentRetry,
    Prompt,
    Reply,
    ReplyParser,
    ReplyRejectedError,
    Tool,
)
from redraft.protocol.errors import JobError, RedraftError
from redraft.protocol.messages import Message
from redraft.protocol.requests import RefineStage, Step
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters, format_dollars
from redraft.store.keys import Keys
from redraft.store.reports.reporter import Reporter
from redraft.store.server.configuration_hints import read_configuration_hints
from redraft.store.server.connection import Connection
from redraft.store.server.redis_server import RedisServer

DiagnosticStatus = Literal["ok", "advice", "failed"]

_TEXT_WITH_ERRORS = "The parcel was sent on Monday. It arrive tomorow."
_EXPECTED_CORRECTION = "tomorrow"
_STOCK_TOOL = Tool(
    "count_stock",
    "Give how many of a product are in stock.",
    {"type": "object", "properties": {"product": {"type": "string"}}, "required": ["product"]},
)
_TOKENS_PER_PRICE_UNIT = 1_000_000


class DiagnosticResult(NamedTuple):
    """One line of output. The field names are the keys that `doctor --json` prints."""

    subject: str
    """`Redis`, or the name of a model."""
    check: str
    verdict: DiagnosticStatus
    detail: str


async def check_redis(settings: Settings) -> AsyncIterator[DiagnosticResult]:
    """Yield the result of connecting to Redis, and then a hint per Redis setting to change."""
    connection = None
    try:
        connection = Connection(RedisServer(settings.url), Keys(settings.prefix))
        hints = await read_configuration_hints(connection)
        worker_count = len((await Reporter(connection).read_fleet_report()).workers)
        detail = f"{connection.server.display_url}; workers running: {worker_count}"
        yield DiagnosticResult("Redis", "server", "ok", detail)
        for hint in hints:
            yield DiagnosticResult("Redis", "settings", "advice", hint)
    except RedraftError as error:
        yield DiagnosticResult("Redis", "server", "failed", str(error))
    finally:
        if connection:
            await connection.close()


class _SingleAttemptModel:
    """A `Model` that calls the provider without retries or a cache, so that no error is hidden."""

    max_attempts = 1

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.usage = UsageCounters()
        self.reasoning_tokens = 0

    async def request_reply[T](self, prompt: Prompt, parse: ReplyParser[T]) -> AcceptedReply[T]:
        request = build_request(prompt, self.provider)

        async def send_request(max_output_tokens: int) -> CompletionResponse:
            request.max_output_tokens = max_output_tokens
            response = await self.provider.complete(request)
            self.usage = self.usage.add(response.usage)
            self.reasoning_tokens += response.reasoning_tokens
            return response

        reply = await fetch_reply(prompt, self.provider, request, send_request)
        return AcceptedReply(await parse(reply), prompt.attempt_count + 1)

    def cache_reply(self, prompt: Prompt, reply: Reply) -> None:
        """Do nothing, because every check must reach the provider."""

    def record_retry(self, prompt: Prompt, retry: ContentRetry) -> None:
        """Do nothing, because there is no job to publish a `retry` event for."""


_ModelCheck = Callable[[_SingleAttemptModel], Awaitable[str | None]]
"""Returns None if the model's reply was correct, and otherwise a hint for the operator."""


class _CheckOutcome(NamedTuple):
    status: DiagnosticStatus
    detail: str
    skips_remaining_checks: bool = False


async def check_model(
    config: ModelConfig, timeout_seconds: float
) -> AsyncIterator[DiagnosticResult]:
    """Send the model an edit, a review and a tool call. Yield each result, then the price.

    `timeout_seconds` applies to each check. A timeout, an error in the edit or an unavailable model
    can end the checks early. Advice is also yielded if the edit used reasoning tokens and
    `reasoning_effort` is not set.
    """
    checks = {"edit": _check_edit, "review": _check_review, "tool call": _check_tool_call}
    async with aclosing(Transport(config.base_url)) as transport:
        model = _SingleAttemptModel(Provider(config, transport))
        for check_name, check in checks.items():
            outcome = await _run_check(check, model, timeout_seconds)
            yield DiagnosticResult(config.name, check_name, outcome.status, outcome.detail)
            if outcome.skips_remaining_checks:
                return
            if check is _check_edit and model.reasoning_tokens and not config.reasoning_effort:
                detail = (
                    f"the edit check used {model.reasoning_tokens} reasoning tokens; "
                    'try reasoning_effort = "none"'
                )
                yield DiagnosticResult(config.name, "reasoning", "advice", detail)
        yield _check_price(model)


async def _run_check(
    check: _ModelCheck, model: _SingleAttemptModel, timeout_seconds: float
) -> _CheckOutcome:
    """Run `check`, and convert its hint or its exception to an outcome.

    Every job requires edits, so an invalid edit is `failed`. Reviews and tools are optional.
    """
    is_edit = check is _check_edit
    started_at = time.monotonic()
    try:
        async with asyncio.timeout(timeout_seconds):
            hint = await check(model)
    except TimeoutError:
        setting_names = f"{model.provider.config.url_setting} and REDRAFT_CALL_TIMEOUT"
        detail = f"no response within {timeout_seconds:g} s; check {setting_names}"
        return _CheckOutcome("failed", detail, skips_remaining_checks=True)
    except (ReplyRejectedError, JobError) as error:
        is_too_long = error.code == "too_long"
        hint = "increase the model's context length" if is_too_long else "use a more capable model"
        status: DiagnosticStatus = "failed" if is_edit else "advice"
        return _CheckOutcome(status, f"{error}; {hint}", skips_remaining_checks=is_edit)
    except ProviderError as error:
        if check is _check_tool_call and error.category is not ErrorCategory.RATE_LIMITED:
            hint = "edits are supported, but agents require another model or tool_api"
            return _CheckOutcome("advice", f"{error}; {hint}")
        is_unavailable = error.category is ErrorCategory.UNAVAILABLE
        return _CheckOutcome("failed", str(error), skips_remaining_checks=is_edit or is_unavailable)
    if hint:
        return _CheckOutcome("advice", hint)
    return _CheckOutcome("ok", f"{time.monotonic() - started_at:.1f} s")


async def _check_edit(model: _SingleAttemptModel) -> str | None:
    """Return a hint if the `proofread` preset does not correct a misspelled word, or else None."""
    editor = DocumentEditor(model, lambda _: None)
    step_result = await editor.apply_step(Step(instruction="proofread"), _TEXT_WITH_ERRORS, "edit")
    if _EXPECTED_CORRECTION in step_result.text:
        return None
    if model.provider.config.replies == "changes":
        return 'the model did not correct a misspelled word; set replies = "full"'
    return "the model did not correct a misspelled word; use a more capable model"


async def _check_review(model: _SingleAttemptModel) -> str | None:
    """Return a hint if a review approves a text with errors, or else None."""
    baseline = ReviewBaseline(_TEXT_WITH_ERRORS, MARKDOWN.name)
    reviewer = Reviewer(DocumentEditor(model, lambda _: None), baseline, RefineStage(), None)
    if (await reviewer.review_draft(_TEXT_WITH_ERRORS, 0)).approved:
        return "the model approved a draft with two errors; use a more capable model for reviews"
    return None


async def _check_tool_call(model: _SingleAttemptModel) -> str | None:
    """Return a hint if `model` calls no tool. Otherwise send a tool result, and return None."""

    async def accept_reply(reply: Reply) -> Reply:
        return reply

    async def request_turn(*messages: Message) -> Reply:
        prompt = Prompt("turn", "", messages, 100, tools=[_STOCK_TOOL])
        return (await model.request_reply(prompt, accept_reply)).value

    question_messages = (
        Message("system", "You run a shop. Use the tools to answer."),
        Message("user", "How many mugs are in stock?"),
    )
    reply = await request_turn(*question_messages)
    if not reply.calls:
        return "the reply had no tool call; edits are supported, but agents require another model"
    call_message = Message("assistant", reply.text, reply.calls, extra=reply.extra)
    result_messages = (Message("tool", "12", call_id=call.id) for call in reply.calls)
    await request_turn(*question_messages, call_message, *result_messages)
    return None


def _check_price(model: _SingleAttemptModel) -> DiagnosticResult:
    """Return the price of `model`, the cost of the checks, and whether `max_cost` is usable."""
    config, rates = model.provider.config, model.provider.prices.get_rates()
    if rates is None:
        detail = "unknown, so costs are null and max_cost is rejected; set price in redraft.toml"
        return DiagnosticResult(config.name, "price", "advice", detail)
    input_price = format_dollars(rates.input * _TOKENS_PER_PRICE_UNIT / NANODOLLARS_PER_DOLLAR)
    output_price = format_dollars(rates.output * _TOKENS_PER_PRICE_UNIT / NANODOLLARS_PER_DOLLAR)
    total_cost = format_dollars(model.usage.cost_nanodollars / NANODOLLARS_PER_DOLLAR)
    detail = (
        f"{input_price} input and {output_price} output per million tokens; "
        f"the checks cost {total_cost}"
    )
    if ModelPricing(config).get_rates() is None:
        detail += "; the price is known only after a reply, so set price to use max_cost"
        return DiagnosticResult(config.name, "price", "advice", detail)
    return DiagnosticResult(config.name, "price", "ok", detail)
