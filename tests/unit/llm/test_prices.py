"""The cost of a response, at list prices."""

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from redraft.config.models import ModelConfig
from redraft.config.settings import DEFAULT_OPENAI_MODEL, DEFAULT_OPENAI_URL
from redraft.llm.completion import CompletionResponse
from redraft.llm.prices import ModelPricing
from redraft.model import Reply
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters

GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"
GROQ_URL = "https://api.groq.com/openai/v1"
LOCAL_URL = "http://localhost/v1"
DEFAULT_USAGE = UsageCounters(1, 1000, 100)


def compute_dollars(model_id, base_url=DEFAULT_OPENAI_URL, usage=DEFAULT_USAGE, **response_fields):
    """Return the cost of one response, or None if its price is unknown."""
    pricing = ModelPricing(ModelConfig(model_id, model_id, base_url))
    response = CompletionResponse(Reply(""), "complete", usage, **response_fields)
    return pricing.price_response(response).to_usage().cost


@pytest.mark.parametrize(
    ("vendor_id", "base_url"),
    [
        ("openai", DEFAULT_OPENAI_URL),
        ("anthropic", "https://api.anthropic.com/v1"),
        ("google", GEMINI_URL),
        ("groq", GROQ_URL),
    ],
)
def test_cost_equals_the_calculation_of_genai_prices(vendor_id, base_url):
    compared_count = 0
    for model in get_snapshot().find_provider(None, vendor_id, None).models:
        for input_tokens in (3000, 400_000):
            cost = compute_dollars(model.id, base_url, UsageCounters(1, input_tokens, 700, 1024))
            if cost is None:
                continue
            usage = Usage(input_tokens=input_tokens, output_tokens=700, cache_read_tokens=1024)
            expected_cost = float(calc_price(usage, model.id, provider_id=vendor_id).total_price)
            assert cost == pytest.approx(expected_cost, abs=1 / NANODOLLARS_PER_DOLLAR), model.id
            compared_count += 1

    assert compared_count > 10


def test_cost_depends_on_the_tier_cache_use_and_model_in_the_response():
    model_id = DEFAULT_OPENAI_MODEL
    standard_cost = compute_dollars(model_id)

    assert compute_dollars(model_id, service_tier="flex") == pytest.approx(standard_cost / 2)
    assert compute_dollars(model_id, usage=UsageCounters(1, 1000, 100, 900)) < standard_cost
    assert compute_dollars(model_id, cache_write_tokens=900) > standard_cost
    assert compute_dollars("our-alias", "http://proxy/v1", model=model_id) == standard_cost


def test_cost_is_unknown_for_an_unlisted_tier_or_model_and_for_a_local_model():
    assert compute_dollars(DEFAULT_OPENAI_MODEL, service_tier="unlisted") is None
    assert compute_dollars("unlisted") is None
    assert compute_dollars("gpt-oss-20b", LOCAL_URL) is None
    assert compute_dollars("llama-3.3-70b-versatile", GROQ_URL, service_tier="flex") is None
    assert compute_dollars(DEFAULT_OPENAI_MODEL, LOCAL_URL, is_from_ollama=True) is None


def test_gemini_resource_name_has_the_price_of_its_model():
    bare_rates, prefixed_rates = (
        ModelPricing(ModelConfig(model_id, model_id, GEMINI_URL)).get_rates()
        for model_id in ("gemini-2.5-flash", "models/gemini-2.5-flash")
    )

    assert bare_rates
    assert prefixed_rates == bare_rates
