"""Builds the configuration of each model from the environment and from redraft.toml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redraft.config.config_file import ConfigFile, ModelTable, Price, ReasoningEffort, ToolApi
from redraft.config.env_file import EnvFile
from redraft.protocol.errors import SetupError


@dataclass(frozen=True)
class ModelConfig:
    """The endpoint, credentials and limits of one model. Most fields are `ModelTable` keys."""

    name: str
    """The name that requests use."""
    model: str
    """The provider's id of the model."""
    base_url: str = field(repr=False)
    api_key: str = field(default="", repr=False)
    reasoning_effort: ReasoningEffort | None = None
    replies: str = "full"
    """If "changes", a proofread requests only the corrected sentences."""
    fallback: str | None = None
    """The name of the model to use while this one is down."""
    escalate: str | None = None
    """The name of the model to use for a last attempt."""
    price: Price | None = None
    rpm: float | None = None
    tpm: float | None = None
    context: int | None = None
    """The context window in tokens, or None to detect it."""
    tool_api: ToolApi = "auto"
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Additional fields for the body of each request."""
    has_custom_base_url: bool = False
    """Whether `base_url` comes from redraft.toml, and not from `OPENAI_BASE_URL`."""
    sends_environment_headers: bool = True
    """Whether calls carry `OPENAI_ORG_ID`, `OPENAI_PROJECT_ID` and `OPENAI_CUSTOM_HEADERS`."""

    # The settings that `model`, `base_url` and `api_key` come from, for use in error messages.
    model_setting: str = "REDRAFT_MODEL"
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"

    @cached_property
    def is_openai(self) -> bool:
        return is_openai_url(self.base_url)

    @property
    def cache_identity(self) -> str:
        """The settings that affect replies, in the fixed format that stored cache keys use."""
        custom_url = self.base_url if self.has_custom_base_url else ""
        options = (custom_url, self.reasoning_effort, self.replies == "changes", self.extra)
        return f"{self.model} {options}" if any(options) else self.model


def is_url_in_domains(url: str, *domains: str) -> bool:
    """Return whether the host of `url` equals, or is a subdomain of, any of `domains`."""
    return any(f".{urlsplit(url).hostname}".endswith(f".{domain}") for domain in domains)


def is_openai_url(url: str) -> bool:
    return is_url_in_domains(url, "api.openai.com")


def validate_api_key(key: str) -> str:
    """Return `key` stripped. Raise `ValueError` if it is not a valid HTTP header value."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError("contains a character that is not printable ASCII; check the key's value")
    return key


def build_model_configs(
    environment_model_names: list[str],
    default_config: ModelConfig,
    config_file: ConfigFile,
    config_path: Path,
) -> dict[str, ModelConfig]:
    """Return a `ModelConfig` per model name: `environment_model_names`, then `config_file.models`.

    `environment_model_names` is the default model's name, followed by the `REDRAFT_MODELS` names.
    `default_config` has the environment's settings, which a table of `config_file` overrides.
    """
    models = {
        name: replace(default_config, name=name, model=name) for name in environment_model_names
    }
    all_names = list(dict.fromkeys([*environment_model_names, *config_file.models]))
    for name, table in config_file.models.items():
        try:
            models[name] = _apply_model_table(name, table, default_config, config_path)
            other_names = [other_name for other_name in all_names if other_name != name]
            _check_model_references(table, other_names)
        except ValueError as error:
            raise SetupError(f"{config_path}: models.{name}.{error}") from None
    return models


def _check_model_references(table: ModelTable, other_names: list[str]) -> None:
    """Raise `ValueError` if `fallback` or `escalate` is not in `other_names`."""
    for key, reference in (("fallback", table.fallback), ("escalate", table.escalate)):
        if reference and reference not in other_names:
            choices = ", ".join(other_names) or "none is configured"
            raise ValueError(f"{key}: {reference!r} must name another model ({choices})")


def _apply_model_table(
    name: str, table: ModelTable, default_config: ModelConfig, config_path: Path
) -> ModelConfig:
    """Return `default_config` with the values of `table` and the API key that `table` names.

    A table with its own `base_url` does not inherit the environment's key or headers. Raise
    `ValueError` if the named key is unset or invalid, or if an OpenAI model has no key.
    """

    def format_setting(key: str) -> str:
        return f"models.{name}.{key} in {config_path.name}"

    overrides = {key: value for key, value in table if value is not None and key != "api_key_env"}
    model = replace(default_config, name=name, model=name, model_setting=format_setting("model"))
    model = replace(model, **overrides)
    if table.base_url:  # The environment's credentials are sent only to `OPENAI_BASE_URL`.
        model = replace(
            model,
            api_key="",
            has_custom_base_url=True,
            sends_environment_headers=False,
            url_setting=format_setting("base_url"),
            key_setting=format_setting("api_key_env"),
        )
    if table.api_key_env:
        api_key = read_secret(table.api_key_env, "api_key_env")
        model = replace(model, api_key=api_key, key_setting=table.api_key_env)
    if model.is_openai and not model.api_key:
        hint = "set api_key_env to the name of the variable that contains the key"
        if not table.base_url:
            hint += ", or set OPENAI_API_KEY"
        raise ValueError(f"api_key_env: OpenAI requires an API key; {hint}")
    return model


def read_secret(variable_name: str, config_key: str) -> str:
    """Return the value of `variable_name` in the environment or in `.env`.

    If it is unset or invalid, raise a `ValueError` that names the redraft.toml key `config_key`.
    """
    value = os.environ.get(variable_name) or EnvFile().values.get(variable_name)
    # `variable_name` may be the secret itself by mistake, and error messages must not contain that.
    display_name = variable_name if variable_name.isupper() else "the referenced variable"
    try:
        secret = validate_api_key(value or "")
    except ValueError as error:
        raise ValueError(f"{config_key}: {display_name} {error}") from None
    if not secret:
        raise ValueError(f"{config_key}: {display_name} is not set in the environment or in .env")
    return secret
