"""Reconciles a request's `state` and `set_state` with the state that its session has stored.

`state` only initializes a session, whereas `set_state` replaces its state. `session_fields` are the
session's stored fields, and are empty for a new session. Among them, `first_state` and `last_state`
are digests of the `state` of the first request and of the last accepted request.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from redraft.agent.app import App
from redraft.agent.conversation import SessionUpdate
from redraft.protocol.errors import JobError, format_validation_error
from redraft.protocol.requests import AgentRequest


def resolve_initial_state(
    app: App[Any], request: AgentRequest, session_fields: Mapping[str, str]
) -> str:
    """Return the JSON of the state that the job starts from. Raises JobError if invalid.

    A stored state takes precedence over the request's. `set_state` is validated here, and applied
    later by the agent loop. With `set_state`, the stored state is not validated, because it is
    about to be replaced.
    """
    stored_state = session_fields.get("state")
    if request.set_state is not None:
        new_state = _normalize_state(app, to_json(request.set_state), "set_state")
        return stored_state or new_state
    return _normalize_state(app, stored_state or to_json(request.state or {}), "state")


def check_request_state(
    app: App[Any], request: AgentRequest, session_fields: Mapping[str, str]
) -> SessionUpdate:
    """Raise JobError if the request has a new `state`, which its session would silently ignore.

    A producer may repeat the same `state` in every turn. So the session's first state, its current
    state and the last accepted state are allowed. Return the digests that the next check needs.
    """
    state_digest = _hash_state(request.state)
    if "first_state" not in session_fields:  # The session is new, or was created by release 0.1.
        if session_fields and request.state is None:
            return {}
        return {"first_state": state_digest}
    if request.state is None or request.set_state is not None:
        return {}
    if state_digest in (session_fields["first_state"], session_fields.get("last_state")):
        return {}
    request_state = _normalize_state(app, to_json(request.state), "state")
    if request_state == resolve_initial_state(app, request, session_fields):
        return {"last_state": state_digest}
    raise JobError(
        "invalid_request",
        f"state: differs from the stored state of session {request.session!r} and would be "
        "ignored; use set_state to replace the stored state, or omit state",
    )


def _normalize_state(app: App[Any], state_json: str | bytes, field: str) -> str:
    """Return `state_json` reserialized. If invalid, raise JobError for the request's `field`."""
    try:
        return app.dump_state(app.state_adapter.validate_json(state_json))
    except ValidationError as error:
        raise JobError("invalid_request", f"{field}: {format_validation_error(error)}") from None


def _hash_state(state: Mapping[str, Any] | None) -> str:
    return hashlib.blake2b(json.dumps(state, sort_keys=True).encode(), digest_size=16).hexdigest()
