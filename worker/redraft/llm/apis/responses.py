"""The Responses API, which OpenAI's current models need for tools. It implements `WireApi`.

A message whose `phase` is "commentary" is an interim remark, and is not part of the reply's text.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import asdict
from typing import Any

from redraft.llm.apis.common import (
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
from redraft.llm.profiles import RESPONSES_INCOMPLETE_REASONS
from redraft.model import Reply
from redraft.protocol.messages import Message

PATH = "/responses"
USAGE_FIELDS = UsageFields(
    "input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"
)
_MIN_OUTPUT_LIMIT_TOKENS = 16


def build_request_body(
    request: CompletionRequest, capabilities: ProviderCapabilities
) -> dict[str, Any]:
    """Return the JSON body for `request`, which must have tools. Its `schema` is not sent."""
    config = capabilities.config
    items = [item for message in request.messages for item in _iter_items(message, config.name)]
    if capabilities.can_cache_prefix(request):
        # A request with tools starts with one system message, which contains the whole prefix.
        items[0]["content"] = split_at_cache_breakpoint(
            items[0]["content"], request.cached_prefix_length, "input_text"
        )
    body: dict[str, Any] = {
        "model": config.model,
        "input": items,
        # Strict mode would make every optional argument required.
        "tools": [{"type": "function", "strict": False, **asdict(tool)} for tool in request.tools],
        # The provider stores nothing, so each request must carry the earlier reasoning.
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if effort := capabilities.get_reasoning_effort(request):
        body["reasoning"] = {"effort": effort}
    if request.max_output_tokens:
        body["max_output_tokens"] = max(_MIN_OUTPUT_LIMIT_TOKENS, request.max_output_tokens)
    return finalize_request_body(body, request, capabilities)


def _iter_items(message: Message, model_name: str) -> Iterator[dict[str, Any]]:
    """Yield the input items that represent `message` in a request to `model_name`."""
    if echoed_items := get_echoed_data(message, model_name, "items"):
        yield from echoed_items
    elif message.role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.call_id,
            "output": message.content,
        }
    else:
        if message.content:
            yield {"role": message.role, "content": message.content}
        for tool_call in message.calls:
            yield {
                "type": "function_call",
                "call_id": tool_call.id,
                "name": tool_call.name,
                "arguments": sanitize_arguments(tool_call),
            }


def get_error(body: dict[str, Any]) -> Any:
    """Return the error in a response with HTTP 200, if any."""
    return body.get("error")


def parse_response(body: dict[str, Any]) -> CompletionResponse:
    """Parse the output and the usage. Raise ProviderError if the reply was interrupted.

    The output items that later requests must send back are stored in `reply.extra`.
    """
    finish_reason = _parse_finish_reason(body)
    items = body["output"]
    messages = [item for item in items if item["type"] == "message"]
    final_messages = [message for message in messages if message.get("phase") != "commentary"]
    parts = [part for message in final_messages for part in message["content"]]
    tool_calls = tuple(
        parse_tool_call(item.get("call_id"), item)
        for item in items
        if item["type"] == "function_call"
    )
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    reply = Reply(text, tool_calls)
    # The API accepts a reasoning item only with the items that follow it, and accepts their ids
    # only with that reasoning item.
    if tool_calls and any(item.get("encrypted_content") for item in items):
        reply.extra = {"items": items}
    elif any(message.get("phase") for message in messages):
        reply.extra = {"items": [_remove_id(item) for item in items if item["type"] != "reasoning"]}
    if any(part["type"] == "refusal" for part in parts):
        finish_reason = "refused"
    response = CompletionResponse(reply, finish_reason)
    copy_usage(body, USAGE_FIELDS, response)
    return response


def _parse_finish_reason(body: dict[str, Any]) -> FinishReason:
    """Map the `status` of `body`. Raise ProviderError if the reply was interrupted."""
    status, reason = body["status"], (body.get("incomplete_details") or {}).get("reason")
    if status == "completed":
        return "complete"
    if status == "incomplete" and reason in RESPONSES_INCOMPLETE_REASONS:
        return RESPONSES_INCOMPLETE_REASONS[reason]
    raise create_malformed_response_error(
        f"a reply that did not end properly (status: {str(reason or status)[:60]})"
    )


def _remove_id(item: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name != "id"}


async def assemble_stream(
    events: AsyncIterator[Any], on_text: Callable[[str], None]
) -> dict[str, Any]:
    """Return the body in the stream's final event, or else a body with an invalid status.

    `on_text` is called with each text delta that is not commentary. After an "error" event, the
    body is `{"error": event}`.
    """
    body, is_commentary = {"status": "cut short"}, False
    async for event in events:
        match event.get("type"):
            case "response.output_item.added":
                is_commentary = event["item"].get("phase") == "commentary"
            case "response.output_text.delta" if not is_commentary:
                on_text(event["delta"])
            case "response.completed" | "response.incomplete" | "response.failed":
                body = event["response"]
            case "error":
                body = {"error": event}
    return body
