"""Constants that Python and Lua share. A script reads one as `Constants.NAME`."""

from redraft.protocol.requests import DEFAULT_RETENTION_SECONDS, MAX_RETENTION_SECONDS
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters

CAP_REACHED_MESSAGE = "its group has reached its token cap or its cost cap"
CAP_RESERVED_MESSAGE = "calls in flight have reserved the remainder of its group's cap"
INITIAL_CALLS_PER_SECOND = 100
"""The rate that a limiter allows until it has learned the provider's limit."""
MIN_CONCURRENT_GROUPS = 4
"""The lower bound on a worker's limit of groups with waiting calls. See call_capacity.lua."""
REQUEUE_THRESHOLD_SECONDS = 5
"""The minimum wait for a provider at which a job is requeued, to free its slot."""
WEBHOOK_CONCURRENCY = 16
"""A worker's concurrent attempts at a responsive webhook. See webhooks/claim_messages.lua."""

LUA_CONSTANTS: dict[str, str | int] = {
    "CAP_REACHED_MESSAGE": CAP_REACHED_MESSAGE,
    "CAP_RESERVED_MESSAGE": CAP_RESERVED_MESSAGE,
    "DEFAULT_RETENTION_SECONDS": DEFAULT_RETENTION_SECONDS,
    "EMPTY_USAGE_JSON": UsageCounters().to_usage().model_dump_json(),
    "INITIAL_CALLS_PER_SECOND": INITIAL_CALLS_PER_SECOND,
    "MAX_RETENTION_SECONDS": MAX_RETENTION_SECONDS,
    "MIN_CONCURRENT_GROUPS": MIN_CONCURRENT_GROUPS,
    "NANODOLLARS_PER_DOLLAR": NANODOLLARS_PER_DOLLAR,
    "REQUEUE_THRESHOLD_SECONDS": REQUEUE_THRESHOLD_SECONDS,
    "WEBHOOK_CONCURRENCY": WEBHOOK_CONCURRENCY,
}
