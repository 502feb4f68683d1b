"""Counters of tokens and cost. They are integers, so that every sum is exact."""

import operator
from typing import Any, NamedTuple

from redraft.protocol.results import COST_DECIMALS, Usage

NANODOLLARS_PER_DOLLAR: int = 10**COST_DECIMALS


class UsageCounters(NamedTuple):
    """The usage of some model calls. The order of the fields is a stored format."""

    call_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_nanodollars: int = 0
    """The cost in nanodollars of the calls whose price is known."""
    priced_call_count: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def is_priced(self) -> bool:
        """Whether the price of every call is known."""
        return self.priced_call_count == self.call_count

    def add(self, other: UsageCounters) -> UsageCounters:
        return UsageCounters._make(map(operator.add, self, other, strict=True))

    def subtract(self, other: UsageCounters) -> UsageCounters:
        return UsageCounters._make(map(operator.sub, self, other, strict=True))

    def to_reservation(self) -> UsageReservation:
        """Return the total tokens and the cost, which is None if any call is unpriced."""
        return UsageReservation(
            self.total_tokens, self.cost_nanodollars if self.is_priced else None
        )

    def to_usage(self) -> Usage:
        return Usage(**self.to_usage_fields())

    def to_usage_fields(self) -> dict[str, Any]:
        """Return the fields of the public `Usage`, whose cost is in dollars."""
        return {
            "calls": self.call_count,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cached_tokens": self.cached_tokens,
            "cost": self.cost_nanodollars / NANODOLLARS_PER_DOLLAR if self.is_priced else None,
        }


class UsageReservation(NamedTuple):
    """The amount that one call counts against a job's budget or a group's cap."""

    token_count: int = 0
    cost_nanodollars: int | None = 0
    """The cost in nanodollars, or None if the price is unknown."""

    def add(self, other: UsageReservation) -> UsageReservation:
        """Return the sum, in which an unknown cost counts as 0."""
        return UsageReservation(
            self.token_count + other.token_count,
            (self.cost_nanodollars or 0) + (other.cost_nanodollars or 0),
        )

    def subtract(self, other: UsageReservation) -> UsageReservation:
        """Return the difference, in which an unknown cost counts as 0."""
        return UsageReservation(
            self.token_count - other.token_count,
            (self.cost_nanodollars or 0) - (other.cost_nanodollars or 0),
        )


def format_dollars(dollars: float) -> str:
    """Format `dollars`, with three significant digits below $1 to avoid rounding to $0.00."""
    decimal_count = next(
        (count for count in range(2, COST_DECIMALS) if dollars >= 10 ** (2 - count)), COST_DECIMALS
    )
    integer_digits, _, fraction_digits = f"{dollars:,.{decimal_count}f}".partition(".")
    return f"${integer_digits}.{fraction_digits.rstrip('0'):0<2}"


def format_cost(dollars: float | None) -> str:
    return "cost unknown" if dollars is None else format_dollars(dollars)
