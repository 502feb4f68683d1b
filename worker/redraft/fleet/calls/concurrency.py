"""An adaptive limit on the calls that one worker has in flight to one model."""

_MIN_LIMIT = 2
_LIMIT_INCREMENT = 3
_MAX_TOLERATED_LATENCY_SECONDS = 10
_INPUT_TOKENS_PER_OUTPUT_TOKEN = 10
"""The approximate number of input tokens that take a server as long as one output token."""
_CALL_OVERHEAD_TOKENS = 50
_BASELINE_GROWTH_FACTOR = 1.002
"""The factor by which each call raises the baseline, so that one fast outlier is not permanent."""
_QUEUED_LATENCY_FACTOR = 3
_OVERLOADED_LATENCY_FACTOR = 6
"""Both factors compare a call's latency per token with the baseline."""


class ConcurrencyLimit:
    """`max_in_flight_count` rises while responses are fast, and falls when the server queues calls.

    A slow model must not look like a queue, so latency is measured per token and compared with a
    baseline: the lowest recent value.
    """

    def __init__(self, initial_limit: int, call_timeout_seconds: float) -> None:
        self.max_in_flight_count = initial_limit
        self.in_flight_count = 0
        self._tolerated_seconds = min(_MAX_TOLERATED_LATENCY_SECONDS, call_timeout_seconds / 4)
        self._baseline_seconds_per_token = float("inf")

    def record_latency(self, latency_seconds: float, input_tokens: int, output_tokens: int) -> bool:
        """Adjust the limit after a response. Return whether the call seems to have been queued.

        A latency that is high both per token and in seconds lowers the limit to below
        `in_flight_count`, but not below `_MIN_LIMIT`. A fast response raises the limit if at least
        half of it is in use. The caller maintains `in_flight_count`.
        """
        weighted_input_tokens = input_tokens / _INPUT_TOKENS_PER_OUTPUT_TOKEN
        weighted_tokens = output_tokens + weighted_input_tokens + _CALL_OVERHEAD_TOKENS
        seconds_per_token = latency_seconds / weighted_tokens
        baseline_seconds_per_token = min(
            self._baseline_seconds_per_token * _BASELINE_GROWTH_FACTOR, seconds_per_token
        )
        self._baseline_seconds_per_token = baseline_seconds_per_token

        was_queued = seconds_per_token > _QUEUED_LATENCY_FACTOR * baseline_seconds_per_token
        is_overloaded = (
            latency_seconds > self._tolerated_seconds
            and seconds_per_token > _OVERLOADED_LATENCY_FACTOR * baseline_seconds_per_token
        )
        is_fast = not was_queued or latency_seconds < self._tolerated_seconds / 4
        if is_overloaded:
            self.max_in_flight_count = max(
                _MIN_LIMIT, min(self.max_in_flight_count, self.in_flight_count) - 1
            )
        elif is_fast and 2 * self.in_flight_count >= self.max_in_flight_count:
            self.max_in_flight_count += _LIMIT_INCREMENT
        return was_queued
