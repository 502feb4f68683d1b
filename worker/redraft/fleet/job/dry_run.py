"""Estimates a job's tokens and cost, at the prices of its models, without calling them."""

from functools import lru_cache

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.dry_run import CallEstimator, EstimatedCall
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.fleet.calls.model_caller import ModelCaller
from redraft.fleet.calls.model_registry import ModelRegistry
from redraft.fleet.calls.retries import RetryingModel
from redraft.llm.prompt_adapter import is_changes_only
from redraft.protocol.requests import EditRequest
from redraft.protocol.results import Result
from redraft.protocol.usage_counters import UsageCounters
from redraft.text.token_estimates import estimate_likely_tokens

_OVERHEAD_TOKENS_PER_MESSAGE = 4
_CHANGED_SENTENCE_FRACTION = 0.2
"""The expected length of a reply that has only the changed sentences, relative to a full reply."""


class DryRunEstimator:
    """Prices the calls that `CallEstimator` predicts for one editing job."""

    def __init__(
        self,
        job_request: EditRequest,
        models: ModelRegistry,
        caller: ModelCaller,
        model: RetryingModel,
        plugins: PluginRunner,
    ) -> None:
        self._text_length = len(job_request.text)
        self._models = models
        self._caller = caller
        self._call_estimator = CallEstimator(job_request, model.peek_cached_reply, plugins)
        # The messages before the last are the same in most of a job's calls.
        self._estimate_prefix_tokens = lru_cache(maxsize=64)(estimate_likely_tokens)

    async def estimate_job(self) -> Result:
        """Return the job's result, which has an `estimate` and no text."""
        calls = await self._call_estimator.estimate_calls()
        total_usage = await run_cpu_bound(self._text_length, lambda: self._sum_usage(calls))
        return Result(status="done", stop_reason="dry_run", estimate=total_usage.to_usage())

    def _sum_usage(self, calls: list[EstimatedCall]) -> UsageCounters:
        total_usage = UsageCounters()
        for call in calls:
            total_usage = total_usage.add(self._estimate_call_usage(call))
        return total_usage

    def _estimate_call_usage(self, call: EstimatedCall) -> UsageCounters:
        """Return the expected tokens of `call`, and their cost if the model's price is known."""
        endpoint = self._models[self._caller.get_model_config(call.prompt).name]
        provider, request = endpoint.provider, self._caller.build_request(call.prompt, endpoint)
        *prefix_contents, last_content = (message.content for message in request.messages)
        input_tokens = (
            sum(map(self._estimate_prefix_tokens, prefix_contents))
            + estimate_likely_tokens(last_content)
            + call.extra_input_tokens
            + _OVERHEAD_TOKENS_PER_MESSAGE * len(request.messages)
        )
        output_fraction = (
            _CHANGED_SENTENCE_FRACTION if is_changes_only(call.prompt, provider) else 1
        )
        output_tokens = round(call.output_tokens * output_fraction) + 1
        output_tokens += provider.output_limits.get_mean_reasoning_tokens(request)
        if rates := provider.get_expected_rates(request):
            cost = rates.compute_cost(input_tokens, output_tokens)
            return UsageCounters(
                1, input_tokens, output_tokens, cost_nanodollars=cost, priced_call_count=1
            )
        return UsageCounters(1, input_tokens, output_tokens)
