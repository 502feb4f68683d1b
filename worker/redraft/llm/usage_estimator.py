"""Upper bounds on a call's usage, and estimates for billed calls whose usage was not reported.

A task is a set of requests with the same `task_key`: the same instruction and kind of reply. A size
class is the base-2 logarithm of a request's expected output tokens, rounded down.
"""

import math
from typing import NamedTuple

from pydantic_core import to_json

from redraft.llm.completion import CompletionRequest
from redraft.llm.provider import Provider
from redraft.protocol.usage_counters import UsageCounters, UsageReservation

_MAX_INPUT_RATIO = 4
"""The maximum ratio of actual to estimated input tokens.

A token has at least one byte, and `estimate_tokens` counts one token for at most four bytes.
"""
_CHAT_TEMPLATE_TOKENS = 256
_COLD_START_MARGIN = 8
"""Multiplies the bounds until a reply has shown how the provider counts."""
_OBSERVED_RATIO_MARGIN = 1.5
_PEAK_DECAY_FACTOR = 0.99
"""The factor by which each reply lowers a peak, so that an outlier does not inflate all bounds."""
_UNCAPPED_OUTPUT_RATIO = 4
"""Multiplies the expected output of a request that has no output limit."""
_MAX_TASK_COUNT = 256


class _PeakRatios(NamedTuple):
    """The highest recent ratios of reported tokens to a reference count."""

    input: float = 0
    output: float = 0

    def update_peaks(self, input_ratio: float, output_ratio: float) -> _PeakRatios:
        """Return a copy in which each peak is the new ratio or the decayed peak, if higher."""
        return _PeakRatios(
            max(input_ratio, self.input * _PEAK_DECAY_FACTOR),
            max(output_ratio, self.output * _PEAK_DECAY_FACTOR),
        )


class UsageEstimator:
    """Learns from one model's replies how its provider counts tokens."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._bound_ratios: _PeakRatios | None = None
        """Relative to the input estimate and the output limit. None before the first reply."""
        self._ratios_by_task: dict[int, dict[int, _PeakRatios]] = {}
        """Relative to the input estimate and the expected output, by `task_key` and then by
        size class. With reasoning, the output ratio is far higher for short texts."""
        self._input_ratio = 0.0
        """The peak for all tasks, relative to the input estimate."""

    def record_usage(self, request: CompletionRequest, usage: UsageCounters) -> None:
        """Update the peak ratios with the `usage` that the provider reported for `request`."""
        estimated_input_tokens = request.estimated_input_tokens
        max_output_tokens = request.max_output_tokens or math.inf
        self._bound_ratios = (self._bound_ratios or _PeakRatios()).update_peaks(
            (usage.input_tokens - _CHAT_TEMPLATE_TOKENS) / estimated_input_tokens,
            usage.output_tokens / max_output_tokens,
        )
        input_ratio = usage.input_tokens / estimated_input_tokens
        self._input_ratio = max(input_ratio, self._input_ratio * _PEAK_DECAY_FACTOR)
        ratios_by_size = self._ratios_by_task.pop(request.task_key, {})
        self._ratios_by_task[request.task_key] = ratios_by_size  # Now the most recently used.
        size_class = _get_size_class(request)
        ratios_by_size[size_class] = ratios_by_size.get(size_class, _PeakRatios()).update_peaks(
            input_ratio, usage.output_tokens / request.expected_output_tokens
        )
        if len(self._ratios_by_task) > _MAX_TASK_COUNT:
            del self._ratios_by_task[next(iter(self._ratios_by_task))]

    def is_calibrated(self, task_key: int) -> bool:
        """Return whether usage has been reported for a request with this `task_key`."""
        return task_key in self._ratios_by_task

    def get_upper_bound(
        self,
        request: CompletionRequest,
        max_output_tokens: int,
        *,
        has_cold_start_margin: bool = True,
    ) -> UsageReservation:
        """Return the maximum that `request` can be billed if its limit is `max_output_tokens`.

        With `has_cold_start_margin`, the token counts are multiplied by `_COLD_START_MARGIN` until
        `record_usage` has been called once.
        """
        ratios = self._bound_ratios or _PeakRatios()
        margin_factor = (
            _COLD_START_MARGIN if has_cold_start_margin and not self._bound_ratios else 1
        )
        input_ratio = max(_MAX_INPUT_RATIO, _OBSERVED_RATIO_MARGIN * ratios.input)
        input_tokens = input_ratio * request.estimated_input_tokens + _CHAT_TEMPLATE_TOKENS
        input_tokens += _count_unestimated_bytes(request)
        # Some providers bill reasoning tokens on top of the output limit.
        output_ratio = _OBSERVED_RATIO_MARGIN * ratios.output if ratios.output > 1 else 1
        usage = self._price_uncached(
            request, margin_factor * input_tokens, margin_factor * output_ratio * max_output_tokens
        )
        return usage.to_reservation()

    def estimate_unreported_usage(self, request: CompletionRequest) -> UsageCounters:
        """Return the usage to count for `request` if it may be billed and no usage is reported.

        The estimate is the highest usage of recent requests with the same `task_key` in the nearest
        size class, scaled to the size of `request`. Without such requests, the reply counts as its
        whole output limit.
        """
        expected_tokens, bound_ratios = request.expected_output_tokens, self._bound_ratios
        input_tokens: float = request.estimated_input_tokens
        output_tokens: float = request.max_output_tokens or _UNCAPPED_OUTPUT_RATIO * expected_tokens
        output_tokens *= max(1, bound_ratios.output if bound_ratios else 1)
        if ratios_by_size := self._ratios_by_task.get(request.task_key):
            size_class = _get_size_class(request)
            nearest_class = min(ratios_by_size, key=lambda candidate: abs(candidate - size_class))
            ratios = ratios_by_size[nearest_class]
            input_tokens *= ratios.input
            # Reasoning need not shrink with the text, so do not scale below that size class.
            expected_tokens = max(expected_tokens, 2**nearest_class)
            output_tokens = min(output_tokens, ratios.output * expected_tokens)
        else:
            input_tokens *= self._input_ratio or _MAX_INPUT_RATIO
        return self._price_uncached(request, input_tokens, output_tokens)

    def _price_uncached(
        self, request: CompletionRequest, input_tokens: float, output_tokens: float
    ) -> UsageCounters:
        """Price the tokens with no cache discount, and with any surcharge for cache writes."""
        input_tokens, output_tokens = math.ceil(input_tokens), math.ceil(output_tokens)
        if (rates := self._provider.get_max_rates(request, input_tokens)) is None:
            return UsageCounters(1, input_tokens, output_tokens)
        cache_write_tokens = input_tokens if rates.cache_write > rates.input else 0
        cost = rates.compute_cost(
            input_tokens, output_tokens, cache_write_tokens=cache_write_tokens
        )
        return UsageCounters(1, input_tokens, output_tokens, 0, cost, 1)


def _get_size_class(request: CompletionRequest) -> int:
    """Return the base-2 logarithm of `request.expected_output_tokens`, rounded down."""
    return request.expected_output_tokens.bit_length() - 1


def _count_unestimated_bytes(request: CompletionRequest) -> int:
    """Return the size of the input that the estimate omits: the schema and returned reasoning."""
    if not (request.schema or request.tools):
        return 0
    return len(to_json([request.schema, *(message.extra for message in request.messages)]))
