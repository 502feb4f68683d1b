"""Each provider's error responses map to the category that decides the recovery."""

import json

import pytest

from redraft.llm.errors import ErrorCategory, classify_error_response
from tests.support.error_bodies import build_gemini_error, wrap_upstream_error

OVERFLOW_MESSAGE = "This model's maximum context length is 8192 tokens."
NO_CREDIT = ErrorCategory.UNAVAILABLE, "no_credit"
RATE_LIMITED = ErrorCategory.RATE_LIMITED, "model_error"
TOO_LONG = ErrorCategory.TOO_LONG, "too_long"
CONTENT_FILTERED = ErrorCategory.FATAL, "refused"
INVALID_REQUEST = ErrorCategory.FATAL, "model_error"


@pytest.mark.parametrize(
    ("status", "body", "expected_classification"),
    [
        (429, {"type": "insufficient_quota"}, NO_CREDIT),
        (429, {"code": "project_spend_limit_exceeded"}, NO_CREDIT),
        (429, {"message": "Rate limit reached. See /billing"}, RATE_LIMITED),
        (429, {"message": "Request too large for x"}, (ErrorCategory.TOO_LONG, "over_rate_limit")),
        (402, {}, NO_CREDIT),
        (200, {"error": {"code": 429}}, RATE_LIMITED),
        (
            400,
            [{"error": {"message": "API key not valid"}}],
            (ErrorCategory.UNAVAILABLE, "bad_key"),
        ),
        (400, {"message": "maximum context length is 8"}, TOO_LONG),
        (400, {"type": "exceed_context_size_error"}, TOO_LONG),
        (400, {"code": "content_filter"}, CONTENT_FILTERED),
        (404, "not found", (ErrorCategory.UNAVAILABLE, "model_not_found")),
        (502, "<html>", (ErrorCategory.TRANSIENT, "model_error")),
        (422, None, INVALID_REQUEST),
        # OpenRouter
        (400, wrap_upstream_error({"error": {"message": OVERFLOW_MESSAGE}}), TOO_LONG),
        (200, wrap_upstream_error(OVERFLOW_MESSAGE), TOO_LONG),
        (
            400,
            wrap_upstream_error(
                {"error": "Invalid", "details": json.dumps({"message": OVERFLOW_MESSAGE})}
            ),
            TOO_LONG,
        ),
        (400, wrap_upstream_error({"message": "Content Exists Risk"}), CONTENT_FILTERED),
        (
            400,
            wrap_upstream_error({"message": "Bad role", "input": "billing was flagged"}),
            INVALID_REQUEST,
        ),
        (
            402,
            {"message": "Busy", "metadata": {"reason": "in_flight_budget_exhausted"}},
            RATE_LIMITED,
        ),
        (402, {"code": "in_flight_budget_exhausted"}, RATE_LIMITED),
        (402, {"metadata": {"limit_source": "openrouter_credits"}}, NO_CREDIT),
        (403, {"metadata": {"limit_source": "openrouter_key_limit"}}, NO_CREDIT),
        # Gemini
        (429, build_gemini_error("Your project has exceeded its monthly spending cap."), NO_CREDIT),
        (429, build_gemini_error("Your prepayment credits are depleted."), NO_CREDIT),
        (
            429,
            build_gemini_error(
                "You exceeded your current quota, please check your billing details."
            ),
            RATE_LIMITED,
        ),
    ],
)
def test_error_response_is_classified(status, body, expected_classification):
    error = classify_error_response(status, body, {})

    assert (error.category, error.code) == expected_classification


def test_retry_delay_is_read_from_the_body_unless_a_header_has_it():
    retry_info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34.5s"}
    body = build_gemini_error("Quota exceeded", {"@type": "QuotaFailure"}, retry_info)
    wrapped_body = wrap_upstream_error(body, 429)

    assert classify_error_response(429, body, {}).retry_after_seconds == 34.5
    assert classify_error_response(429, wrapped_body, {}).retry_after_seconds == 34.5
    assert classify_error_response(429, body, {"retry-after": "2"}).retry_after_seconds == 2


def test_category_values_are_the_published_metric_labels():
    labels = {category.value for category in ErrorCategory}

    assert labels == {"rate_limited", "no_capacity", "down", "flaky", "too_long", "fatal"}
