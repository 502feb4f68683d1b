"""Makes one attempt at a prompt: chooses the model, reserves the job's budget, and sends a call.

A model's configuration may name two other models: `fallback` replaces it during an outage, and
`escalate` makes the last retry. `stop_and_block` fails or requeues the job, and never returns.
"""

import asyncio
from contextlib import nullcontext, suppress
from functools import partial
from typing import NoReturn

from redraft.config.models import ModelConfig
from redraft.fleet.calls.budget import JobBudget
from redraft.fleet.calls.deltas import publish_deltas
from redraft.fleet.calls.endpoint import ModelEndpoint, UnpricedModelError
from redraft.fleet.calls.model_registry import ModelRegistry
from redraft.fleet.calls.scheduled_request import ScheduledRequest
from redraft.fleet.execution.job_execution import JobExecution, Requeue
from redraft.llm import prompt_adapter
from redraft.llm.completion import CompletionRequest, CompletionResponse
from redraft.llm.errors import ErrorCategory, ProviderError
from redraft.llm.provider import UNCAPPED_OUTPUT_TOKENS
from redraft.model import Prompt, PromptError, Reply, ReplyRejectedError, TooLongError
from redraft.protocol.requests import Request
from redraft.runtime.backoff import Backoff
from redraft.store.journal.state import FailedAttempts

_RETRY_BACKOFF = Backoff(initial_seconds=0.5, max_seconds=20, jitter=0.25)
_MAX_EXPLICIT_OUTPUT_TOKENS = 16_000
"""Many models reject a higher limit. If the budget allows, such a request is sent with no limit."""


class ModelCaller:
    """The `ReplyFetcher` of one job execution."""

    def __init__(
        self,
        execution: JobExecution,
        job_request: Request,
        models: ModelRegistry,
        budget: JobBudget,
    ) -> None:
        self._execution = execution
        self._job_request = job_request
        self._models = models
        self._budget = budget
        self._has_provider_error = False
        """Whether any call of this execution has raised `ProviderError`."""

    def get_model_config(self, prompt: Prompt) -> ModelConfig:
        """Return the model that `prompt` names, or else the job's, or else the default."""
        name = prompt.model or self._job_request.model or self._models.default_model
        return self._models.configs[name]

    def build_request(
        self, prompt: Prompt, endpoint: ModelEndpoint, retry_hint: str = ""
    ) -> CompletionRequest:
        """Return the request for `prompt`, with the job's temperature and service tier.

        `retry_hint` tells the model why its previous reply was rejected.
        """
        request = prompt_adapter.build_request(prompt, endpoint.provider, retry_hint)
        request.temperature = self._job_request.temperature
        request.is_flex = self._job_request.tier == "flex"
        return request

    async def fetch_reply(self, prompt: Prompt, attempts: FailedAttempts) -> Reply:
        """Make the attempt that follows `attempts`, and return the unparsed reply.

        The last retry uses the `escalate` model, unless `prompt` has tools or a cost limit needs
        that model's unknown price. Raises `ReplyRejectedError` if the attempt may be retried. If an
        outage requeues the job, the budget exempts the job's failed calls.
        """
        config = self.get_model_config(prompt)
        is_last_retry = attempts.attempt_count > 0 and self._is_last_attempt(attempts)
        try:
            if config.escalate and is_last_retry and not prompt.tools:
                with suppress(UnpricedModelError):
                    return await self._fetch_with_fallback(config.escalate, prompt, attempts)
            return await self._fetch_with_fallback(config.name, prompt, attempts)
        except UnpricedModelError as error:
            await self._execution.stop_and_block(error)
        except asyncio.CancelledError:
            stop_cause = self._execution.stop_cause
            if isinstance(stop_cause, Requeue) and stop_cause.is_outage:
                self._budget.exempt_failed_calls()
            raise

    async def fail_prompt(self, prompt: Prompt, error: PromptError) -> NoReturn:
        """Raise `error` if it is recoverable for `prompt`, and otherwise fail the job with it."""
        if error.code in prompt.recoverable_error_codes:
            raise error
        await self._execution.stop_and_block(error)

    def _is_last_attempt(self, attempts: FailedAttempts) -> bool:
        return attempts.attempt_count + 1 >= self._job_request.max_attempts

    async def _fetch_with_fallback(
        self, model_name: str, prompt: Prompt, attempts: FailedAttempts
    ) -> Reply:
        """Call `model_name`, or its fallback during an outage.

        If the fallback's context is too small or its price is unknown, a stored marker makes the
        job skip that fallback from then on, and the job is stopped for the outage. If
        `prompt.is_splittable`, `TooLongError` is raised instead, so that the caller splits the
        text.
        """
        primary_endpoint = self._models[model_name]
        endpoint = self._models.get_available_endpoint(model_name)
        if endpoint is primary_endpoint:
            return await self._fetch_from_endpoint(primary_endpoint, model_name, prompt, attempts)
        unusable_marker = f"unfit for {endpoint.name}"  # Stored, so its spelling must not change.
        if not self._execution.state.has_marker(unusable_marker):
            try:
                return await self._fetch_from_endpoint(endpoint, model_name, prompt, attempts)
            except (TooLongError, UnpricedModelError) as error:
                if prompt.is_splittable and isinstance(error, TooLongError):
                    raise
                self._execution.journal.set_marker(unusable_marker)
        if primary_endpoint.outage.reason:
            await primary_endpoint.outage.defer_job(self._execution)
        return await self._fetch_from_endpoint(primary_endpoint, model_name, prompt, attempts)

    async def _fetch_from_endpoint(
        self,
        endpoint: ModelEndpoint,
        requested_model: str,
        prompt: Prompt,
        attempts: FailedAttempts,
    ) -> Reply:
        """Send `prompt` to `endpoint`, which serves `requested_model` or is its fallback.

        A `ProviderError` is passed to `_translate_error`. If the job was claimed for another model,
        the capacity that was reserved for it there is freed.
        """
        execution, budget = self._execution, self._budget
        if endpoint.name != execution.claim.model:
            self._models.remove_starting_job(execution.claim, excluded_endpoint=endpoint)
        request = self.build_request(prompt, endpoint, attempts.retry_hint)
        request.input_tokens = budget.correct_input_estimate(request.input_tokens)
        is_preliminary = prompt.cache_policy == "fleet"
        scheduled_request = ScheduledRequest(
            execution, request, requested_model, budget, is_preliminary
        )
        send_with_limit = partial(self._send_within_budget, prompt, endpoint, scheduled_request)
        truncation_count = attempts.attempt_count if attempts.error_code == "too_long" else 0
        try:
            return await prompt_adapter.fetch_reply(
                prompt, endpoint.provider, request, send_with_limit, truncation_count
            )
        except ProviderError as error:
            self._has_provider_error = True
            raise await self._translate_error(
                prompt, endpoint, scheduled_request, attempts, error
            ) from None

    async def _send_within_budget(
        self,
        prompt: Prompt,
        endpoint: ModelEndpoint,
        scheduled_request: ScheduledRequest,
        preferred_limit: int,
    ) -> CompletionResponse:
        """Send the request with the highest affordable output limit, up to `preferred_limit`.

        The job fails if its budget is too low for a quarter of the expected reply, or if a limit
        that the budget has lowered truncates the reply.

        Raises `UnpricedModelError` if the job has `max_cost` and the model's price is unknown.
        """
        budget, request, provider = self._budget, scheduled_request.request, endpoint.provider
        input_tokens, rates = request.input_tokens, provider.get_max_rates(request)
        if self._job_request.max_cost and rates is None:
            message = f"max_cost: {endpoint.missing_price_message}"
            raise UnpricedModelError("invalid_request", message)
        if (
            preferred_limit > _MAX_EXPLICIT_OUTPUT_TOKENS
            and provider.output_limits.get_max_accepted_limit(request) > UNCAPPED_OUTPUT_TOKENS
            and budget.get_affordable_output_tokens(input_tokens, rates) > UNCAPPED_OUTPUT_TOKENS
        ):
            preferred_limit = UNCAPPED_OUTPUT_TOKENS
        # The default budget is generous, and must not limit the concurrency of a new worker.
        has_explicit_bound = bool(self._job_request.max_cost or self._job_request.token_budget)
        get_upper_bound = partial(
            endpoint.usage_estimator.get_upper_bound,
            request,
            has_cold_start_margin=has_explicit_bound,
        )
        min_limit = prompt.expected_output_tokens // 4 + 1
        reservation = await budget.reserve_call(
            input_tokens, rates, min_limit, preferred_limit, get_upper_bound
        )
        if reservation is None:
            error = budget.create_exhausted_error(prompt.label, input_tokens, rates)
            # If an outage would exempt the failed calls, the job must wait and not fail.
            if self._has_provider_error and budget.has_exemptible_usage(error.code):
                await endpoint.outage.rule_out_outage(scheduled_request)
            await self._execution.stop_and_block(error)

        output_limit, upper_bound = reservation
        request.max_output_tokens = None if output_limit == UNCAPPED_OUTPUT_TOKENS else output_limit
        journal = self._execution.journal
        try:
            with publish_deltas(request, journal) if prompt.stream else nullcontext():
                response = await endpoint.complete(scheduled_request)
        finally:
            budget.release_reservation(upper_bound)
        if response.finish_reason == "truncated" and output_limit < preferred_limit:
            error = budget.create_exhausted_error(prompt.label, input_tokens, rates)
            await self._execution.stop_and_block(error)
        return response

    async def _translate_error(
        self,
        prompt: Prompt,
        endpoint: ModelEndpoint,
        scheduled_request: ScheduledRequest,
        attempts: FailedAttempts,
        error: ProviderError,
    ) -> TooLongError | ReplyRejectedError:
        """Return the exception to raise to the attempt loop for `error`, after any back-off.

        This method does not return if the error is permanent, or if a probe confirms an outage.
        """
        message, outage = str(error), endpoint.outage
        if error.category is ErrorCategory.TOO_LONG:
            return TooLongError(error.code, prompt.label, message)
        if error.code == "refused" and error.may_be_billed:
            return ReplyRejectedError("", message, error.code)
        prompt_error = PromptError(error.code, prompt.label, message)
        if error.category is ErrorCategory.FATAL:
            if error.code != "refused":  # The server may be rejecting every request.
                await outage.wait_after_error(scheduled_request, error, 0, is_last_attempt=True)
            await self.fail_prompt(prompt, prompt_error)
        is_last_attempt = self._is_last_attempt(attempts)
        delay_seconds = _RETRY_BACKOFF.get_delay(0 if is_last_attempt else attempts.attempt_count)
        may_be_available = await outage.wait_after_error(
            scheduled_request, error, delay_seconds, is_last_attempt=is_last_attempt
        )
        if not may_be_available:
            await self._execution.stop_and_block(prompt_error)
        return ReplyRejectedError("", message, error.code)
