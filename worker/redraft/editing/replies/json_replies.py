"""Builds the JSON schema for a structured reply, and parses the reply into a pydantic model."""

from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from redraft.model import Reply, ReplyRejectedError, strip_reasoning
from redraft.protocol.checks import CheckName
from redraft.protocol.errors import format_validation_error


@cache
def build_strict_schema(reply_type: type[BaseModel]) -> dict[str, Any]:
    """Return a schema for OpenAI's strict mode, which requires every field and allows no others."""
    properties = {
        name: {key: field_schema[key] for key in ("type", "enum") if key in field_schema}
        for name, field_schema in reply_type.model_json_schema()["properties"].items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def parse_json_reply[M: BaseModel](reply_type: type[M], reply: Reply) -> M:
    """Return the JSON object in `reply` as a `reply_type`, or raise `ReplyRejectedError`.

    Some servers ignore the response format, so text or a code fence may surround the object.
    """
    text = strip_reasoning(reply.text)
    json_text = text[text.find("{") : text.rfind("}") + 1]
    try:
        return reply_type.model_validate_json(json_text, strict=True)
    except ValidationError as error:
        field_names = ", ".join(f'"{name}"' for name in reply_type.model_fields)
        reason = f"it was not one JSON object with {field_names} ({format_validation_error(error)})"
        raise ReplyRejectedError(CheckName.VERDICT, reason) from None
