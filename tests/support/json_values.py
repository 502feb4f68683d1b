"""A Hypothesis strategy for arbitrary JSON, with keys that requests and error bodies use."""

from hypothesis import strategies as st

OBJECT_KEYS = st.sampled_from(["error", "code", "message", "instruction"])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(OBJECT_KEYS, items, max_size=3),
    max_leaves=6,
)
