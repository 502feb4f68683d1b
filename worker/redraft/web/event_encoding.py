"""The server-sent event messages of a job's event stream."""

from sse_starlette import ServerSentEvent

from redraft.protocol.events import RawEvent
from redraft.protocol.field_types import replace_lone_surrogates

EVENT_STREAM_MEDIA_TYPE = "text/event-stream"
_LINE_SEPARATOR = "\n"
RECONNECT_MESSAGE = ServerSentEvent(retry=1000, sep=_LINE_SEPARATOR).encode()
"""Makes an EventSource reconnect one second after the stream ends."""
KEEP_ALIVE_MESSAGE = ServerSentEvent(comment="keep-alive", sep=_LINE_SEPARATOR).encode()


def encode_event(event: RawEvent) -> bytes:
    """Return the message for `event`. Only a stored event has an `id`, which is its `seq`."""
    message_id = str(event.seq) if event.seq else None
    event_json = replace_lone_surrogates(event.json)
    return ServerSentEvent(event_json, id=message_id, sep=_LINE_SEPARATOR).encode()
