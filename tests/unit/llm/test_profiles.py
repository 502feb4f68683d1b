"""A model's host and name select its profiles."""

import pytest

from redraft.config.models import ModelConfig
from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.profiles import GENERIC_FAMILY, OPENAI_FAMILY, get_host_profile


@pytest.mark.parametrize(
    ("base_url", "model_id", "expected_family", "counts_max_tokens", "uses_responses_api"),
    [
        ("https://api.openai.com/v1", "fine-tuned", OPENAI_FAMILY, True, True),
        ("https://ours.openai.azure.com/v1", "gpt-5", OPENAI_FAMILY, True, False),
        ("https://api.groq.com/openai/v1", "llama3", GENERIC_FAMILY, True, False),
        ("http://localhost/v1", "openai/gpt-5", OPENAI_FAMILY, False, False),
        ("http://localhost/v1", "gpt-oss-20b", GENERIC_FAMILY, False, False),
    ],
)
def test_profiles_are_selected_by_domain_and_model_name(
    base_url, model_id, expected_family, counts_max_tokens, uses_responses_api
):
    config = ModelConfig("ours", model_id, base_url)
    host = get_host_profile(config)
    capabilities = ProviderCapabilities(config, host)

    assert capabilities.family is expected_family
    assert host.rate_limit_counts_max_tokens == counts_max_tokens
    assert capabilities.tools_need_responses_api == uses_responses_api
