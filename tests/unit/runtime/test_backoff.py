"""The delays of `Backoff`."""

from redraft.runtime.backoff import Backoff


def test_delay_doubles_up_to_the_maximum():
    backoff = Backoff(initial_seconds=0.5, max_seconds=5)

    assert [backoff.get_delay(index) for index in range(6)] == [0.5, 1, 2, 4, 5, 5]


def test_large_retry_index_does_not_overflow():
    assert Backoff(initial_seconds=1, max_seconds=3600).get_delay(100_000) == 3600


def test_jitter_varies_the_capped_delay_in_both_directions():
    backoff = Backoff(initial_seconds=1, max_seconds=20, jitter=0.25)
    delays = [backoff.get_delay(10) for _ in range(200)]

    assert 15 <= min(delays) < 20 < max(delays) <= 25
