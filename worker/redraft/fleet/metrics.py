"""The Prometheus metrics that a worker serves at `/metrics`."""

from collections.abc import Callable
from functools import cache, partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from redraft.llm.errors import ErrorCategory
from redraft.protocol.errors import ErrorCode
from redraft.protocol.results import Result
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters

_LATENCY_BUCKETS_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """The metrics of one worker, in a dedicated registry."""

    def __init__(self, slot_count: int, count_running_jobs: Callable[[], int]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        create_gauge = partial(Gauge, registry=self.registry)
        create_counter = partial(Counter, registry=self.registry)

        create_gauge("redraft_worker_running", "Running jobs").set_function(count_running_jobs)
        create_gauge("redraft_worker_slots", "Maximum number of running jobs").set(slot_count)
        self.model_paused_gauge = create_gauge(
            "redraft_worker_paused", "1 during an outage of the model", ["model"]
        )
        self.finished_job_counter = create_counter(
            "redraft_jobs", "Finished jobs", ["status", "error"]
        )
        self.rescued_job_counter = create_counter(
            "redraft_rescued_jobs", "Jobs requeued after their lease expired"
        )
        self.redis_reconnect_counter = create_counter(
            "redraft_redis_reconnects", "Lost Redis connections"
        )
        self.webhook_attempt_counter = create_counter(
            "redraft_webhook_attempts", "Webhook requests", ["webhook", "outcome"]
        )
        self.model_call_counter = create_counter(
            "redraft_calls", "Model calls", ["model", "outcome"]
        )
        self.token_counter = create_counter(
            "redraft_tokens", "Input and output tokens", ["model", "direction"]
        )
        self.cached_token_counter = create_counter(
            "redraft_cached_tokens", "Input tokens read from the provider's cache", ["model"]
        )
        self.cost_dollars_counter = create_counter(
            "redraft_cost_dollars", "Cost of the calls with a known price", ["model"]
        )
        self.unpriced_call_counter = create_counter(
            "redraft_unpriced_calls", "Calls with an unknown price", ["model"]
        )
        self.call_seconds_histogram = Histogram(
            "redraft_call_seconds",
            "Latency of completed model calls",
            ["model"],
            buckets=_LATENCY_BUCKETS_SECONDS,
            registry=self.registry,
        )

        # Create each series at 0, because Prometheus misses the first increase of a new series.
        self.finished_job_counter.labels("done", "")
        for error_code in get_args(ErrorCode):
            self.finished_job_counter.labels("failed", error_code)

    def record_finished_job(self, result: Result) -> None:
        error_code = result.error.code if result.error else ""
        self.finished_job_counter.labels(result.status, error_code).inc()


class ModelMetrics:
    """The time series of one model, with labels resolved at construction and not per call."""

    def __init__(self, metrics: Metrics, model_name: str) -> None:
        self._completed_call_counter = metrics.model_call_counter.labels(model_name, "answered")
        self._abandoned_call_counter = metrics.model_call_counter.labels(model_name, "abandoned")
        self._failed_call_counters = {
            category: metrics.model_call_counter.labels(model_name, category.value)
            for category in ErrorCategory
        }
        self._input_token_counter = metrics.token_counter.labels(model_name, "input")
        self._output_token_counter = metrics.token_counter.labels(model_name, "output")
        self._call_seconds_histogram = metrics.call_seconds_histogram.labels(model_name)
        self._cached_token_counter = metrics.cached_token_counter.labels(model_name)
        self._unpriced_call_counter = metrics.unpriced_call_counter.labels(model_name)
        # An unknown cost must not appear as 0, so this series is created by the first priced call.
        self._get_cost_counter = cache(partial(metrics.cost_dollars_counter.labels, model_name))

    def record_completed_call(self, latency_seconds: float) -> None:
        self._completed_call_counter.inc()
        self._call_seconds_histogram.observe(latency_seconds)

    def record_abandoned_call(self) -> None:
        self._abandoned_call_counter.inc()

    def record_failed_call(self, category: ErrorCategory) -> None:
        self._failed_call_counters[category].inc()

    def record_usage(self, usage: UsageCounters) -> None:
        self._input_token_counter.inc(usage.input_tokens)
        self._output_token_counter.inc(usage.output_tokens)
        if usage.cached_tokens:
            self._cached_token_counter.inc(usage.cached_tokens)
        if usage.is_priced:
            self._get_cost_counter().inc(usage.cost_nanodollars / NANODOLLARS_PER_DOLLAR)
        else:
            self._unpriced_call_counter.inc()
