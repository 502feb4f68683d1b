"""Checks the arguments that the benchmarks, which are too slow to run here, pass to helpers."""

import pytest

from bench.fleet import PROVIDER_OPTIONS, RATE_LIMIT_PER_SECOND
from tests.support.providers import RateLimitedProvider


@pytest.mark.parametrize("name", PROVIDER_OPTIONS)
def test_rate_limit_benchmark_can_create_each_provider(name):
    provider = RateLimitedProvider(RATE_LIMIT_PER_SECOND, **PROVIDER_OPTIONS[name])

    assert (provider.served_times, provider.rejected_count) == ([], 0)
