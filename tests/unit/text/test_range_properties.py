"""The range helpers agree with their naive equivalents."""

from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.text.ranges import RangeIndex
from redraft.text.words import strip_range

RANGES = st.tuples(st.integers(0, 9), st.integers(0, 9)).map(sorted).map(tuple)


@settings(derandomize=True)
@given(st.text(" \na", max_size=8), st.integers(0, 8), st.integers(0, 8))
def test_stripped_range_equals_stripped_slice(text, start, end):
    assert text[slice(*strip_range(text, start, end))] == text[start:end].strip()


@settings(derandomize=True)
@given(st.lists(RANGES), RANGES)
def test_range_index_equals_linear_search(ranges, query):
    expected = any(start < query[1] and query[0] < end for start, end in ranges)
    assert RangeIndex(ranges).overlaps(*query) == expected
