"""Formatting of dollar amounts."""

from redraft.protocol.usage_counters import format_dollars


def test_small_amount_is_not_rounded_to_zero():
    amounts = (0, 1e-9, 0.0001234, 0.5, 1234.567)

    assert " ".join(map(format_dollars, amounts)) == "$0.00 $0.000000001 $0.000123 $0.50 $1,234.57"
