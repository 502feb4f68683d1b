"""Computes and serializes a large JSON response without blocking the server's event loop."""

from collections.abc import Callable, Iterator
from itertools import batched

from fastapi import Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from redraft.cpu.scheduler import run_cpu_bound
from redraft.web.cancellation import cancel_on_disconnect

_ITEMS_PER_BATCH = 2000


async def compute_json_response(
    request: Request, input_length: int, function: Callable[[], object]
) -> Response:
    """Return the result of `function`, whose input has `input_length` characters, as JSON.

    `function` is cancelled if the client disconnects, and ClientDisconnect is raised.
    """
    work = run_cpu_bound(input_length, lambda: b"".join(_iter_json_chunks(function())))
    return Response(await cancel_on_disconnect(request, work), media_type="application/json")


def _iter_json_chunks(value: object) -> Iterator[bytes]:
    """Yield JSON in chunks, because `to_json` holds the GIL for the duration of each call."""
    if isinstance(value, list):
        yield b"["
        for index, batch in enumerate(batched(value, _ITEMS_PER_BATCH, strict=False)):
            if index:
                yield b","
            if len(batch) == 1:  # A single item may itself contain a long list.
                yield from _iter_json_chunks(batch[0])
            else:
                yield to_json(batch)[1:-1]
        yield b"]"
    elif isinstance(value, BaseModel) and any(isinstance(field, list) for _, field in value):
        for index, (name, field) in enumerate(value):
            yield (b"," if index else b"{") + to_json(name) + b":"
            yield from _iter_json_chunks(field)
        yield b"}"
    else:
        yield to_json(value)
