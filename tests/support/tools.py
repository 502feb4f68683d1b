"""Scripted model replies that call tools or stream."""

import json

from aiohttp import web

from tests.support.scripted_model import build_completion


def build_tool_call_reply(*calls, **tool_call_fields):
    """Return a reply that makes `calls`, each a name and its arguments as a dict or as raw text."""
    tool_calls = [
        {
            "id": f"call_{index}",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
            **tool_call_fields,
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    return build_completion(None, "tool_calls", tool_calls=tool_calls)


def follow_action_commands(call):
    """A model script that calls the actions in a message `name {arguments}; name {arguments}`.

    The final reply is the last action's result. The reply to any other message is "Hello.".
    """
    if "tools" not in call.body:
        return "A summary." if "summary" in call.messages[0]["content"] else None
    last_message = call.messages[-1]
    if last_message["role"] == "tool":
        return last_message["content"]
    if "{" not in last_message["content"]:
        return "Hello."
    commands = last_message["content"].split("; ")
    return build_tool_call_reply(*(command.split(" ", 1) for command in commands))


def format_action_command(name, /, **arguments):
    """Return a user message that makes `follow_action_commands` call the action `name`."""
    return f"{name} {json.dumps(arguments)}"


def join_action_commands(*commands):
    """Return a user message for which one reply calls all of `commands`."""
    return "; ".join(commands)


def build_stream_response(*events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=body, content_type="text/event-stream")


def build_stream_chunk(finish_reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}
