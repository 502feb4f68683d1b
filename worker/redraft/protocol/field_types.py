"""The constrained types of request fields, and their validators."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json

MAX_NAME_LENGTH = 200
MAX_DOLLARS = 1_000_000
MAX_METADATA_BYTES = 65_536


def check_name(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise ValueError(f"must be 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def replace_lone_surrogates(text: str) -> str:
    """Replace each lone surrogate with "?", because JSON and UTF-8 cannot encode surrogates.

    Decoding invalid bytes with `surrogateescape` produces lone surrogates.
    """
    return text.encode(errors="replace").decode()


def drop_none_values(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return `fields` without those whose value is None, which a request treats as omitted."""
    return {name: value for name, value in fields.items() if value is not None}


def _check_not_blank(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("must not be empty")
    return text


def check_nesting_depth(value: Any) -> Any:
    """Return `value`, or raise ValueError if its JSON is nested more than 100 levels deep."""
    # Events nest the value in further levels, and JSON parsers stop at a depth of about 200.
    try:
        from_json(b"[" * 100 + to_json(value) + b"]" * 100)
    except ValueError:
        raise ValueError("is nested more than 100 levels deep") from None
    return value


def _check_metadata_size(metadata: dict[str, Any]) -> dict[str, Any]:
    if (size_bytes := len(to_json(metadata))) > MAX_METADATA_BYTES:
        raise ValueError(f"is {size_bytes} bytes, over the limit of {MAX_METADATA_BYTES}")
    return metadata


Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(_check_not_blank)]
Instruction = Annotated[str, Field(max_length=20_000), AfterValidator(_check_not_blank)]
Count = Annotated[int, Field(ge=1)]
Dollars = Annotated[float, Field(gt=0, le=MAX_DOLLARS)]
JsonObject = Annotated[dict[str, Any], AfterValidator(check_nesting_depth)]
Metadata = Annotated[JsonObject, AfterValidator(_check_metadata_size)]


class StrictModel(BaseModel):
    """An immutable model of untrusted input. It rejects unknown fields and coerces no types."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)
