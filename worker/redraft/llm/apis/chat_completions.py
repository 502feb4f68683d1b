"""The Chat Completions API. This module implements `WireApi`."""

from collections.abc import AsyncIterator, Callable
from dataclasses import asdict
from typing import Any

from redraft.llm.apis.common import (
    encode_arguments,
    finalize_request_body,
    get_echoed_data,
    parse_tool_call,
    sanitize_arguments,
    split_at_cache_breakpoint,
)
from redraft.llm.apis.usage import UsageFields, copy_usage
from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.completion import CompletionRequest, CompletionResponse, FinishReason
from redraft.llm.errors import create_malformed_response_error
from redraft.llm.profiles import CHAT_FINISH_REASONS, ECHOED_REASONING_FIELDS
from redraft.model import Reply, estimate_tokens
from redraft.protocol.messages import Message, ToolCall

PATH = "/chat/completions"
USAGE_FIELDS = UsageFields(
    "prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"
)


def build_request_body(
    request: CompletionRequest, capabilities: ProviderCapabilities
) -> dict[str, Any]:
    """Return the JSON body for `request`, without the fields that the server has rejected."""
    messages = [_serialize_message(message, capabilities) for message in request.messages]
    if capabilities.can_cache_prefix(request):
        message_index, offset = request.locate_cached_prefix_end()
        message = messages[message_index]
        message["content"] = split_at_cache_breakpoint(message["content"], offset, "text")
    body: dict[str, Any] = {"model": capabilities.config.model, "messages": messages}
    if request.max_output_tokens:
        body[capabilities.output_limit_field] = request.max_output_tokens
    if effort := capabilities.get_reasoning_effort(request):
        body["reasoning_effort"] = effort
    if request.schema:
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in request.tools]
    if request.on_text:
        body["stream_options"] = {"include_usage": True}
    return finalize_request_body(body, request, capabilities)


def _serialize_message(message: Message, capabilities: ProviderCapabilities) -> dict[str, Any]:
    """Return `message` as JSON, with its reasoning fields if the same model wrote them."""
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.call_id:
        fields["tool_call_id"] = message.call_id
    if message.calls:
        fields["tool_calls"] = [_serialize_tool_call(tool_call) for tool_call in message.calls]
    if capabilities.requires_reasoning_content and message.role == "assistant":
        fields["reasoning_content"] = " "  # A placeholder, if another model wrote the message.
    if message.extra and capabilities.accepts_reasoning_content:
        fields |= get_echoed_data(message, capabilities.config.name, "fields") or {}
    return fields


def _serialize_tool_call(tool_call: ToolCall) -> dict[str, Any]:
    function = {"name": tool_call.name, "arguments": sanitize_arguments(tool_call)}
    fields: dict[str, Any] = {"id": tool_call.id, "type": "function", "function": function}
    if tool_call.extra:
        fields["extra_content"] = tool_call.extra
    return fields


def get_error(body: dict[str, Any]) -> Any:
    """Return the error in a response with HTTP 200, if any. OpenRouter may put it in a choice."""
    return body.get("error") or (body.get("choices") or [{}])[0].get("error")


def parse_response(body: dict[str, Any]) -> CompletionResponse:
    """Parse the first choice and the usage. Raise ProviderError if the reply was interrupted.

    The reasoning fields that later requests must send back are stored in `reply.extra`.
    """
    choice = body["choices"][0]
    message = choice.get("message") or {}
    finish_reason = _parse_finish_reason(str(choice.get("finish_reason")))
    text = _get_visible_text(message.get("content"))
    tool_calls = tuple(
        parse_tool_call(tool_call.get("id"), tool_call["function"], tool_call.get("extra_content"))
        for tool_call in message.get("tool_calls") or ()
    )
    if message.get("refusal"):
        finish_reason = "refused"
    response = CompletionResponse(Reply(text, tool_calls), finish_reason)
    copy_usage(body, USAGE_FIELDS, response)
    reasoning_text = message.get("reasoning_content") or message.get("reasoning")
    if reasoning_text and not response.reasoning_tokens:
        response.reasoning_tokens = estimate_tokens(str(reasoning_text))
    echoed_fields = {
        name: message[name] for name in ECHOED_REASONING_FIELDS if message.get(name) is not None
    }
    if echoed_fields:
        response.reply.extra = {"fields": echoed_fields}
    return response


def _parse_finish_reason(raw_reason: str) -> FinishReason:
    """Map a vendor's `finish_reason`. Raise ProviderError if the reply was interrupted."""
    # Gemini appends a detail, as in "content_filter: RECITATION".
    if finish_reason := CHAT_FINISH_REASONS.get(raw_reason.partition(":")[0].lower()):
        return finish_reason
    raise create_malformed_response_error(
        f"a reply that did not end properly (finish_reason: {raw_reason[:60]})"
    )


def _get_visible_text(content: Any) -> str:
    """Return the text of `content`, which is a string or a list of text and thinking blocks."""
    if not content or isinstance(content, str):
        return content or ""
    return "".join(block["text"] for block in content if block["type"] == "text")


async def assemble_stream(
    events: AsyncIterator[Any], on_text: Callable[[str], None]
) -> dict[str, Any]:
    """Merge a stream's chunks into one body. An interrupted stream has no `finish_reason`.

    `on_text` is called with each delta of the visible text, which excludes reasoning.
    """
    tool_calls: list[dict[str, Any]] = []
    deltas_by_field: dict[str, list[Any]] = {}
    body: dict[str, Any] = {}
    finish_reason = None
    async for chunk in events:
        body |= {name: value for name, value in chunk.items() if value}
        for choice in chunk.get("choices") or ():  # Azure sends chunks with no choice or no delta.
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            if choice.get("error"):
                body["error"] = choice["error"]
            delta["content"] = _get_visible_text(delta.get("content"))
            if delta["content"]:
                on_text(delta["content"])
            for tool_call_delta in delta.pop("tool_calls", None) or ():
                _merge_tool_call_delta(tool_calls, tool_call_delta)
            for name, value in delta.items():
                if value:
                    deltas_by_field.setdefault(name, []).append(value)
    message = {name: _merge_field_deltas(deltas) for name, deltas in deltas_by_field.items()}
    message["tool_calls"] = tool_calls
    return body | {"choices": [{"message": message, "finish_reason": finish_reason}]}


def _merge_field_deltas(deltas: list[Any]) -> Any:
    """Concatenate lists or strings. For any other type, return the last value."""
    if isinstance(deltas[0], list):
        return [item for delta in deltas for item in delta]
    return "".join(deltas) if isinstance(deltas[0], str) else deltas[-1]


def _merge_tool_call_delta(tool_calls: list[dict[str, Any]], delta: dict[str, Any]) -> None:
    """Add `delta` to the entry of `tool_calls` that it continues, or append a new entry."""
    function, index, call_id = delta.get("function") or {}, delta.get("index"), delta.get("id")
    tool_call = next((entry for entry in reversed(tool_calls) if entry["index"] == index), None)
    # Gemini sends no index, or a constant index. Then a function name starts the next call.
    if tool_call is None or (
        function.get("name") and (call_id != tool_call["id"] if call_id else index is None)
    ):
        tool_call = {"index": index, "id": call_id, "function": {"arguments": ""}}
        tool_calls.append(tool_call)
    tool_call["function"]["arguments"] += encode_arguments(function.get("arguments") or "")
    if function.get("name"):
        tool_call["function"]["name"] = function["name"]
    if delta.get("extra_content"):
        tool_call["extra_content"] = delta["extra_content"]
