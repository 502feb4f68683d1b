"""The request fields and tool call formats that both wire APIs share."""

import hashlib
import secrets
from typing import Any, Literal

from pydantic_core import from_json, to_json

from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.completion import CompletionRequest
from redraft.llm.profiles import MIN_CACHEABLE_TOKENS
from redraft.protocol.messages import Message, ToolCall

_CACHE_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_DEFAULT_TEMPERATURE = 0
_RETRY_TEMPERATURE = 0.5
"""Above 0, because at temperature 0 a retry repeats the mistake of the first attempt."""


def finalize_request_body(
    body: dict[str, Any], request: CompletionRequest, capabilities: ProviderCapabilities
) -> dict[str, Any]:
    """Add the fields common to both APIs to `body`, remove rejected fields, and return `body`."""
    family = capabilities.family
    if family.needs_explicit_temperature:
        body["temperature"] = _RETRY_TEMPERATURE if request.is_retry else _DEFAULT_TEMPERATURE
    if family.stores_completions:
        body["store"] = False
    if family.has_explicit_prompt_cache and request.input_tokens >= MIN_CACHEABLE_TOKENS:
        # By default the whole prompt is written to the cache, at a surcharge.
        body["prompt_cache_options"] = {"mode": "explicit"}
        prefix_hash = hashlib.blake2b(request.cached_prefix.encode(), digest_size=16)
        body["prompt_cache_key"] = prefix_hash.hexdigest()
    if request.is_flex:
        body["service_tier"] = "flex"
    for field_name in capabilities.rejected_optional_fields:
        body.pop(field_name, None)
    return body


def split_at_cache_breakpoint(text: str, offset: int, part_type: str) -> list[dict[str, Any]]:
    """Return `text` as content parts, with a prompt cache breakpoint after `offset` characters."""
    parts: list[dict[str, Any]] = [{"type": part_type, "text": text[:offset], **_CACHE_BREAKPOINT}]
    if suffix := text[offset:]:
        parts.append({"type": part_type, "text": suffix})
    return parts


def parse_tool_call(call_id: object, function: dict[str, Any], extra: object = None) -> ToolCall:
    """Parse a tool call. Some servers omit `call_id`, and some send the arguments as an object.

    A missing `call_id` is replaced with a random id. `extra` is opaque provider data that later
    requests send back with the call.
    """
    arguments = encode_arguments(function.get("arguments") or "{}")
    call_id = call_id or f"call_{secrets.token_hex(8)}"
    return ToolCall(str(call_id), str(function["name"]), arguments, extra)


def encode_arguments(arguments: object) -> str:
    """Return a tool call's `arguments` as JSON text. A string is returned unchanged."""
    return arguments if isinstance(arguments, str) else to_json(arguments).decode()


def sanitize_arguments(tool_call: ToolCall) -> str:
    """Return the call's arguments, or "{}" unless they are a JSON object, as servers require."""
    try:
        is_object = isinstance(from_json(tool_call.arguments), dict)
    except ValueError:
        return "{}"
    return tool_call.arguments if is_object else "{}"


def get_echoed_data(message: Message, model_name: str, kind: Literal["fields", "items"]) -> Any:
    """Return the opaque data, such as reasoning, to send back with `message`, or None.

    Only the model that wrote the data can read it. `kind` is "fields" for Chat Completions and
    "items" for Responses.
    """
    if isinstance(message.extra, dict):
        return message.extra.get(kind) if message.extra.get("model") == model_name else None
    # Version 1 of the stored data has a bare list of items.
    return message.extra if kind == "items" else None
