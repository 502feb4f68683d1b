"""A provider's error response is classified whatever its body and headers contain."""

from hypothesis import given
from hypothesis import strategies as st

from redraft.llm.errors import classify_error_response
from redraft.llm.rate_limit_headers import parse_rate_limits
from tests.support.json_values import JSON_VALUES


@given(st.sampled_from([200, 400, 401, 429, 500]), JSON_VALUES, st.text(max_size=12))
def test_any_error_response_has_a_bounded_delay_and_positive_limits(status, body, header_value):
    header_names = ("retry-after", "x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens")
    headers = dict.fromkeys(header_names, header_value)

    assert 0 <= classify_error_response(status, body, headers).retry_after_seconds <= 3600
    assert all(value > 0 for value in parse_rate_limits(headers).values())
