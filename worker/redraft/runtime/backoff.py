"""Exponential back-off with optional jitter, for every retry loop in redraft."""

import random
from dataclasses import dataclass

_MAX_EXPONENT = 64
"""Keeps `2 ** retry_index` within the range of a float for any `retry_index`."""


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """A delay that starts at `initial_seconds` and doubles with each retry, up to `max_seconds`."""

    initial_seconds: float
    max_seconds: float
    jitter: float = 0
    """The fraction by which a delay varies at random in each direction, after the cap applies."""

    def get_delay(self, retry_index: int) -> float:
        """Return the delay in seconds before a retry. The first retry has `retry_index` 0."""
        multiplier = 2.0 ** min(retry_index, _MAX_EXPONENT)
        delay_seconds = min(self.initial_seconds * multiplier, self.max_seconds)
        return delay_seconds * random.uniform(1 - self.jitter, 1 + self.jitter)
