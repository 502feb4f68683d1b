"""Parsing of the `Retry-After` and `x-ratelimit-*` headers."""

import pytest

from redraft.llm.rate_limit_headers import parse_rate_limits, parse_retry_delay


def parse_request_limit(limit_header, remaining_header, reset_header):
    return parse_rate_limits(
        {
            "x-ratelimit-limit-requests": limit_header,
            "x-ratelimit-remaining-requests": remaining_header,
            "x-ratelimit-reset-requests": reset_header,
        }
    )


def test_retry_delay_is_parsed_in_each_format():
    assert parse_retry_delay({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert parse_retry_delay({"retry-after": "360"}) == 360
    assert parse_retry_delay({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert parse_retry_delay({"retry-after": "soon"}) == 1


def test_rate_limit_window_is_inferred_from_the_reset_time():
    assert parse_request_limit("600", "100", "0m50s") == {"calls": pytest.approx(9.7)}
    assert parse_request_limit("50", "0", "980ms") == {"calls": pytest.approx(48.5)}


def test_mostly_unused_daily_or_malformed_limit_is_ignored():
    assert parse_request_limit("600", "590", "1s") == {}
    assert parse_request_limit("14400", "10", "23h1m0s") == {}
    assert parse_request_limit("x", "", "") == {}
