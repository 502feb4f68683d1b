"""Error bodies in the layouts of particular providers."""

import json


def wrap_upstream_error(upstream_body, status=400):
    """Return the body in which OpenRouter relays an upstream provider's error."""
    raw_body = upstream_body if isinstance(upstream_body, str) else json.dumps(upstream_body)
    metadata = {"raw": raw_body}
    return {"error": {"message": "Provider returned error", "code": status, "metadata": metadata}}


def build_gemini_error(message, *details):
    fields = {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": list(details)}
    return [{"error": {"message": message, **fields}}]
