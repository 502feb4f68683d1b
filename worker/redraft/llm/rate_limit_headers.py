"""Parses the `Retry-After` and `x-ratelimit-*` response headers."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

_SECONDS_BY_UNIT = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_DURATION_PATTERN = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|)")
_DEFAULT_RETRY_DELAY_SECONDS = 1
_MAX_RETRY_DELAY_SECONDS = 3600
_TARGET_UTILIZATION = 0.97
"""The fraction of a reported limit that the fleet aims to use."""
_WINDOW_TOLERANCE = 2.5
"""The factor by which an estimated window may exceed one second or one minute, and still match."""


def parse_retry_delay(headers: Mapping[str, str], body_retry_after: str = "") -> float:
    """Return the seconds to wait. The headers take precedence over `body_retry_after`.

    The delay is 1 if neither states a valid one, and is clamped to between 0 and one hour.
    """
    delay_seconds: float = _DEFAULT_RETRY_DELAY_SECONDS
    retry_after = headers.get("retry-after", body_retry_after)
    if milliseconds_match := _DURATION_PATTERN.fullmatch(headers.get("retry-after-ms", "")):
        delay_seconds = float(milliseconds_match[1]) / 1000
    elif _DURATION_PATTERN.fullmatch(retry_after):
        delay_seconds = _parse_duration_seconds(retry_after)
    elif retry_after:
        try:
            delay_seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError, OverflowError:
            delay_seconds = _DEFAULT_RETRY_DELAY_SECONDS
    return min(max(delay_seconds, 0), _MAX_RETRY_DELAY_SECONDS)


def parse_rate_limits(headers: Mapping[str, str]) -> dict[str, float]:
    """Return the limits that `headers` report, under the keys that the rate limiter reads.

    `token_limit` is the token limit as reported. `calls` and `tokens` are rates per second, and
    each is present only if at least half of that limit is used.
    """
    rate_limits: dict[str, float] = {}
    for header_suffix, key in (("requests", "calls"), ("tokens", "tokens")):
        limit_text = headers.get(f"x-ratelimit-limit-{header_suffix}", "")
        if not limit_text.isdecimal() or not (limit := int(limit_text)):
            continue
        if key == "tokens":
            rate_limits["token_limit"] = limit
        remaining_text = headers.get(f"x-ratelimit-remaining-{header_suffix}", "")
        if not remaining_text.isdecimal():
            continue
        used_count = limit - int(remaining_text)
        if 2 * used_count < limit:
            continue
        # No header states the limit's window, so extrapolate from the time until it is refilled.
        reset_text = headers.get(f"x-ratelimit-reset-{header_suffix}", "1m")
        window_seconds = _parse_duration_seconds(reset_text) * limit / used_count
        if window_seconds <= _WINDOW_TOLERANCE:
            rate_limits[key] = _TARGET_UTILIZATION * limit
        elif window_seconds <= 60 * _WINDOW_TOLERANCE:
            rate_limits[key] = _TARGET_UTILIZATION * limit / 60
    return rate_limits


def _parse_duration_seconds(text: str) -> float:
    """Parse a duration such as "1m30s" or "250ms". A number without a unit is in seconds."""
    components = _DURATION_PATTERN.findall(text)
    return sum(float(amount) * _SECONDS_BY_UNIT[unit] for amount, unit in components)
