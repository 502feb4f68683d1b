"""The limit on the number of spans."""

import pytest

from redraft.formats.markup.spans import check_span_count
from redraft.protocol.errors import InvalidRequest


def test_span_limit_grows_with_text_length():
    check_span_count(1_000_000, "a" * 3_000_000)
    with pytest.raises(InvalidRequest, match="limit of 700,000 markup elements"):
        check_span_count(700_001, "a" * 2_000_000)
