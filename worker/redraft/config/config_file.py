"""Reads and validates redraft.toml, which defines models, pipelines and webhooks."""

import re
import tomllib
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import webencodings
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_core import ErrorDetails

from redraft.protocol.errors import SetupError
from redraft.protocol.field_types import Name, StrictModel
from redraft.protocol.pipelines import validate_pipeline
from redraft.text.words import normalize_newlines

DEFAULT_CONFIG_PATH = Path("redraft.toml")
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
ToolApi = Literal["auto", "chat", "responses"]

_MAX_FILE_BYTES = 1_000_000
_RESERVED_REQUEST_FIELDS = ("model", "messages", "input", "tools", "stream", "n", "service_tier")
_TOML_KEY_PATTERN = re.compile(r"""\s*(?:\[+([^\]=]{1,200})|([\w."'-]{1,200})\s*=)""")
"""Matches a line that opens a table (group 1) or assigns to a key (group 2)."""


def _validate_http_url(example_url: str, url: str) -> str:
    """Return `url` stripped. If it is not an HTTP URL, raise a `ValueError` with `example_url`."""
    url_parts = urlsplit(url.strip())
    if url_parts.scheme not in ("http", "https") or not url_parts.hostname or url_parts.port == 0:
        raise ValueError(f"must be a URL such as {example_url}")
    return url.strip()


def _validate_extra_fields(extra_fields: dict[str, Any]) -> dict[str, Any]:
    """Return `extra_fields`. Raise `ValueError` if it has a request field that redraft sets."""
    for name in extra_fields:
        if name in _RESERVED_REQUEST_FIELDS or re.fullmatch(r"max_\w*tokens", name):
            raise ValueError(f"must not contain {name!r}, which redraft sets for each call")
    return extra_fields


BaseUrl = Annotated[str, AfterValidator(partial(_validate_http_url, "http://localhost:11434/v1"))]
WebhookUrl = Annotated[
    str, AfterValidator(partial(_validate_http_url, "https://cms.example.com/redraft"))
]
DollarsPerMillionTokens = Annotated[float, Field(ge=0, le=10_000)]


class TomlTable(StrictModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Price(TomlTable):
    input: DollarsPerMillionTokens
    output: DollarsPerMillionTokens
    cached_input: DollarsPerMillionTokens | None = None


class ModelTable(TomlTable):
    """One `[models.NAME]` table. docs/models.md describes its keys."""

    model: Name | None = None
    base_url: BaseUrl | None = None
    api_key_env: Name | None = None
    reasoning_effort: ReasoningEffort | None = None
    replies: Literal["full", "changes"] = "full"
    fallback: Name | None = None
    escalate: Name | None = None
    price: Price | None = None
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    context: PositiveInt | None = None
    tool_api: ToolApi | None = None
    extra: Annotated[dict[str, Any], AfterValidator(_validate_extra_fields)] = Field(
        default_factory=dict
    )


class WebhookTable(TomlTable):
    """One `[webhooks.NAME]` table."""

    url: WebhookUrl
    secret_env: Name


class ConfigFile(TomlTable):
    models: dict[Name, ModelTable] = Field(default_factory=dict)
    pipelines: dict[Name, Annotated[dict[str, Any], AfterValidator(validate_pipeline)]] = Field(
        default_factory=dict
    )
    webhooks: dict[Name, WebhookTable] = Field(default_factory=dict)


def read_config_file(path: Path) -> ConfigFile:
    """Parse the file at `path`. Raise a one-line `SetupError` that names the invalid key."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise SetupError(f"{path} exceeds the size limit of {_MAX_FILE_BYTES} bytes")
        text = normalize_newlines(webencodings.decode(content, "utf-8", "strict")[0])
        return ConfigFile.model_validate(tomllib.loads(text))
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not valid UTF-8; convert the file to UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # The message names the key and does not quote the line, whose value may be a secret.
        key = _find_key_at_line(text, error.lineno)
        location = f"{path}: {key}" if key else path
        raise SetupError(f"{location}: not valid TOML: {error}") from None
    except ValidationError as error:
        # A misspelled key causes an unknown-key and a missing-key error. Report the unknown key.
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise SetupError(f"{path}: {_format_validation_error(details)}") from None


def _find_key_at_line(text: str, line_number: int) -> str:
    """Return the last dotted key that starts at or before `line_number` in `text`, or ""."""
    table_name = key = ""
    for line in text.split("\n")[:line_number]:
        if match := _TOML_KEY_PATTERN.match(line):
            if match[1]:
                table_name, key = match[1].strip(), ""
            else:
                key = match[2]
    return ".".join(key_part for key_part in (table_name, key) if key_part)


def _format_validation_error(details: ErrorDetails) -> str:
    """Return `<dotted key>: <message>` for the pydantic error `details`."""
    key_path = [str(key_part) for key_part in details["loc"] if key_part != "[key]"]
    if details["type"] in ("model_type", "dict_type"):
        message = "must be a table"
    elif details["type"] == "extra_forbidden":
        message = f"unknown key; {_get_unknown_key_hint(key_path, details['input'])}"
    else:
        message = details["msg"].removeprefix("Value error, ")
    return f"{'.'.join(key_path)}: {message}"


def _get_unknown_key_hint(key_path: list[str], value: object) -> str:
    """Return a hint for the unknown key at `key_path`, whose TOML value is `value`.

    The hint suggests a similar key, or quotes around a dotted table name, or lists the valid keys.
    """
    table_class: type[TomlTable]
    match key_path:
        case [_]:
            table_class = ConfigFile
        case ["webhooks", _, _]:
            table_class = WebhookTable
        case [_, _, _]:
            table_class = ModelTable
        case _:
            table_class = Price
    if similar_keys := get_close_matches(key_path[-1], table_class.model_fields, 1):
        return f"did you mean {similar_keys[0]}?"
    if len(key_path) == 3 and isinstance(value, dict):
        quoted_header = f'[{key_path[0]}."{key_path[1]}.{key_path[2]}"]'
        return f"a table name that contains a dot must be quoted: {quoted_header}"
    return f"the valid keys are {', '.join(table_class.model_fields)}"
