"""A model's token prices, from its `price` in redraft.toml or else from the genai-prices table."""

import time
from bisect import bisect_left
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, Provider, TieredPrices

from redraft.config.config_file import Price
from redraft.config.models import ModelConfig
from redraft.llm import profiles
from redraft.llm.completion import CompletionResponse
from redraft.protocol.usage_counters import NANODOLLARS_PER_DOLLAR, UsageCounters

_NANODOLLARS_PER_MICRODOLLAR = NANODOLLARS_PER_DOLLAR / 1e6
"""Converts dollars per million tokens to nanodollars per token."""


class TokenRates(NamedTuple):
    """Prices in nanodollars: per token of each kind, and per request."""

    input: float
    output: float
    cached_input: float
    cache_write: float
    per_request: float = 0

    def compute_cost(
        self,
        input_tokens: int,
        output_tokens: int,
        cached_tokens: int = 0,
        cache_write_tokens: int = 0,
    ) -> int:
        """Return nanodollars. `input_tokens` includes `cached_tokens` and `cache_write_tokens`."""
        # genai-prices can compute the cost too, but uses an eighth of the CPU of a whole call.
        uncached_cost = (input_tokens - cached_tokens - cache_write_tokens) * self.input
        cache_cost = cached_tokens * self.cached_input + cache_write_tokens * self.cache_write
        return round(uncached_cost + cache_cost + output_tokens * self.output + self.per_request)

    def scale(self, factor: float) -> TokenRates:
        return TokenRates._make(rate * factor for rate in self)


class _ListPrice(NamedTuple):
    """A model's entry in the price table, precomputed because each call reads it several times."""

    thresholds: list[int]
    """Ascending input token counts. Above `thresholds[n]`, `rates[n + 1]` applies."""
    rates: list[TokenRates]
    is_tier_specific: bool
    """Whether the table has separate prices for the requested service tier."""

    def get_rates(self, input_tokens: int) -> TokenRates:
        return self.rates[bisect_left(self.thresholds, input_tokens)]


class ModelPricing:
    """Looks up one model's token rates, and computes the cost of its responses."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._configured_rates = _convert_configured_price(config.price) if config.price else None
        self._listed_model_id = config.model
        """The name to look up. The configured name may be an alias, so responses update it."""

    @property
    def is_paid(self) -> bool:
        """Whether the price of input tokens is known and above zero."""
        rates = self.get_rates()
        return bool(rates and rates.input)

    def get_rates(self, input_tokens: int = 0, service_tier: str = "") -> TokenRates | None:
        """Return the rates, or None if unknown. Some models charge more for a long prompt.

        `service_tier` is the provider's billing tier, such as "flex", or "" for the standard tier.
        """
        base_url, is_tier_specific = self._config.base_url, False
        if self._configured_rates:
            rates = self._configured_rates
        else:
            unix_minute = int(time.time() // 60)
            list_price = _find_list_price(
                self._listed_model_id, base_url, service_tier, unix_minute
            )
            if list_price is None:
                return None
            rates = list_price.get_rates(input_tokens)
            is_tier_specific = list_price.is_tier_specific
        if is_tier_specific or service_tier in profiles.STANDARD_SERVICE_TIERS:
            return rates
        # For an unlisted tier, the table silently returns the standard price.
        vendor = _find_vendor(base_url)
        has_flex_discount = vendor is None or vendor.id in profiles.FLEX_DISCOUNT_VENDORS
        if service_tier == "flex" and has_flex_discount:
            return rates.scale(profiles.FLEX_PRICE_FACTOR)
        return None

    def price_response(self, response: CompletionResponse) -> UsageCounters:
        """Return `response.usage` with its cost, or unchanged if the price is unknown.

        Also updates the model id by which later list prices are looked up, from `response.model`.
        """
        if response.is_from_ollama:  # A local model may have a commercial model's name.
            self._listed_model_id = ""
        elif response.model and response.model != self._listed_model_id:
            is_listed = _find_model_info(response.model, self._config.base_url)
            self._listed_model_id = response.model if is_listed else self._config.model
        call_count, input_tokens, output_tokens, cached_tokens, *_ = response.usage
        rates = self.get_rates(input_tokens, response.service_tier)
        if rates is None:
            return response.usage
        cost = rates.compute_cost(
            input_tokens, output_tokens, cached_tokens, response.cache_write_tokens
        )
        return UsageCounters(
            call_count,
            input_tokens,
            output_tokens,
            cached_tokens,
            cost,
            priced_call_count=call_count,
        )


def _convert_configured_price(price: Price) -> TokenRates:
    cached_input = price.input if price.cached_input is None else price.cached_input
    dollars_per_million = TokenRates(price.input, price.output, cached_input, price.input)
    return dollars_per_million.scale(_NANODOLLARS_PER_MICRODOLLAR)


@lru_cache(maxsize=256)
def _find_vendor(base_url: str) -> Provider | None:
    try:
        return get_snapshot().find_provider(None, None, base_url)
    except LookupError:
        return None


@lru_cache(maxsize=256)
def _find_model_info(model_id: str, base_url: str) -> ModelInfo | None:
    """Return the table's entry for `model_id` at `base_url`, if any.

    An unlisted `base_url` is assumed to be a proxy if the model is proprietary, and otherwise to be
    the operator's own server, which has no list price.
    """
    model_id = model_id.removeprefix("models/")  # Gemini's resource name.
    vendor = _find_vendor(base_url)
    if not (vendor or profiles.PROPRIETARY_MODEL_NAME.search(model_id.lower())):
        return None
    # The vendor id "litellm" also resolves prefixed names, such as "openai/gpt-6-luna".
    vendor_id = None if vendor else "litellm"
    try:
        return get_snapshot().find_provider_model(model_id, vendor, vendor_id, None)[1]
    except LookupError:
        return None


@lru_cache(maxsize=256)
def _find_list_price(
    model_id: str, base_url: str, service_tier: str, unix_minute: int
) -> _ListPrice | None:
    """Return the price at `unix_minute`, or None if the table has none for the model.

    List prices can depend on the date and time of day.
    """
    if not (model_info := _find_model_info(model_id, base_url)):
        return None
    request_time = datetime.fromtimestamp(60 * unix_minute, UTC)
    prices = model_info.get_prices(request_time, {"service_tier": service_tier})
    if prices.input_mtok is None and prices.output_mtok is None:
        return None
    tiered_prices = (price for price in vars(prices).values() if isinstance(price, TieredPrices))
    thresholds = sorted({tier.start for price in tiered_prices for tier in price.tiers})
    rates = [_convert_list_price(prices, threshold + 1) for threshold in (-1, *thresholds)]
    return _ListPrice(thresholds, rates, prices != model_info.get_prices(request_time))


def _convert_list_price(prices: ModelPrice, input_tokens: int) -> TokenRates:
    """Return the rates in `prices` that apply to a prompt of `input_tokens`."""

    def get_rate(field_name: str, default: float = 0) -> float:
        price: Decimal | TieredPrices | None = vars(prices).get(field_name)
        if isinstance(price, TieredPrices):
            reached_prices = [tier.price for tier in price.tiers if input_tokens > tier.start]
            price = reached_prices[-1] if reached_prices else price.base
        return default if price is None else float(price) * _NANODOLLARS_PER_MICRODOLLAR

    input_rate = get_rate("input_mtok")
    return TokenRates(
        input=input_rate,
        output=get_rate("output_mtok"),
        cached_input=get_rate("cache_read_mtok", input_rate),
        cache_write=get_rate("cache_write_mtok", input_rate),
        per_request=1000 * get_rate("requests_kcount"),  # Listed per thousand, not per million.
    )
