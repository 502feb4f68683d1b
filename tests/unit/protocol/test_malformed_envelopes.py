"""Any payload parses to a request, or raises `InvalidRequest` with a short message."""

import json

from hypothesis import given
from hypothesis import strategies as st

from redraft import InvalidRequest
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.envelope import decode_envelope
from redraft.protocol.requests import REQUEST_CLASSES
from tests.support.json_values import JSON_VALUES

FIELD_NAMES = sorted(
    {name for request_class in REQUEST_CLASSES.values() for name in request_class.model_fields}
)
ENVELOPES = st.binary() | st.builds(
    lambda kind, fields: json.dumps({"f": kind, "k": {"text": "a", "steps": ["b"]} | fields}),
    st.sampled_from(list(REQUEST_CLASSES)),
    st.dictionaries(st.sampled_from(FIELD_NAMES), JSON_VALUES, max_size=2),
)


@given(ENVELOPES)
def test_any_envelope_parses_or_raises_invalid_request(payload):
    try:
        request = Ceilings().apply(decode_envelope(payload).parse_request())
    except InvalidRequest as error:
        assert 10 < len(str(error)) < 1000
    else:
        assert request.max_depth <= 32
