"""Immutable, validated settings from the environment and `.env`. docs/settings.md lists them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from redraft.config.config_file import (
    DEFAULT_CONFIG_PATH,
    BaseUrl,
    ConfigFile,
    ReasoningEffort,
    ToolApi,
    read_config_file,
)
from redraft.config.env_file import ENV_FILE_ENCODING, ENV_FILE_PATH
from redraft.config.models import ModelConfig, build_model_configs, is_openai_url, validate_api_key
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.errors import SetupError
from redraft.protocol.prefix import validate_prefix
from redraft.protocol.requests import DEFAULT_RETENTION_SECONDS, SECONDS_PER_DAY

DEFAULT_OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_OPENAI_MODEL = "gpt-6-luna"
Port = Annotated[int, Field(ge=0, le=65535)]


class _ValidatedSettings(BaseSettings):
    """Reports an invalid setting as a `SetupError` that names its environment variable."""

    model_config = SettingsConfigDict(
        env_prefix="REDRAFT_",
        env_ignore_empty=True,
        extra="ignore",
        allow_inf_nan=False,
        frozen=True,
    )

    def __init__(self, **values: Any) -> None:
        """Load the settings. `values` are keyed by field name, and override the environment."""
        fields = type(self).model_fields
        if unknown_names := values.keys() - fields.keys():
            raise TypeError(f"unknown setting {unknown_names.pop()!r}")
        values_by_alias: dict[str, Any] = {
            str(fields[name].validation_alias or name): value for name, value in values.items()
        }
        try:
            super().__init__(**values_by_alias)
        except UnicodeDecodeError:
            raise SetupError(".env is not valid UTF-8; convert the file to UTF-8") from None
        except ValidationError as error:
            details = error.errors()[0]
            name = str(details["loc"][0])
            variable_name = name if name.isupper() else f"REDRAFT_{name.upper()}"
            message = details["msg"].removeprefix("Value error, ")
            raise SetupError(f"{variable_name}: {message}") from None


class TrustSettings(_ValidatedSettings):
    """The trust setting. `.env` is not read, so that it cannot declare itself trusted."""

    trust_directory: bool = False


class Settings(_ValidatedSettings, Ceilings):
    """The settings that every command uses."""

    model_config = SettingsConfigDict(env_file=ENV_FILE_PATH, env_file_encoding=ENV_FILE_ENCODING)

    redis_url: SecretStr | None = Field(default=None, validation_alias="REDIS_URL")
    prefix: Annotated[str, AfterValidator(validate_prefix)] = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def url(self) -> str | None:
        """`REDIS_URL` as a plain string, including any password."""
        return self.redis_url.get_secret_value() if self.redis_url else None

    @field_validator("log_level", mode="before")
    @classmethod
    def _normalize_log_level(cls, level: object) -> str:
        return str(level).lower()


class WebSettings(Settings):
    """The settings of the HTTP server."""

    host: str = "127.0.0.1"
    port: Port = Field(default=8000, validation_alias="PORT")
    token: SecretStr | None = None
    keep_alive: PositiveFloat = 20
    """The interval in seconds between keep-alive bytes in a slow response.

    Heroku's router allows 30 s before a response's first byte, and 55 s between bytes.
    """


class WorkerSettings(Settings):
    """The settings of a worker, and the contents of its redraft.toml. Durations are in seconds."""

    api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    base_url: BaseUrl = Field(default=DEFAULT_OPENAI_URL, validation_alias="OPENAI_BASE_URL")
    model: str = ""
    models: Annotated[list[str], NoDecode] = Field(default_factory=list)
    apps: Annotated[list[str], NoDecode] = Field(default_factory=list)
    plugins: Annotated[list[str], NoDecode] = Field(default_factory=list)
    config: Path | None = None
    reasoning_effort: ReasoningEffort | None = None
    tool_api: ToolApi = "auto"
    concurrency: PositiveInt = 200
    call_timeout: PositiveFloat = 300
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    lease: Annotated[float, Field(ge=1)] = 10
    grace: Annotated[float, Field(ge=0)] = 25
    cache_ttl: Annotated[float, Field(ge=1)] = DEFAULT_RETENTION_SECONDS
    session_ttl: Annotated[float, Field(ge=1)] = 30 * SECONDS_PER_DAY
    health_host: str = "127.0.0.1"
    health_port: Port | None = None
    _configured_models: dict[str, ModelConfig] = PrivateAttr()
    _config_file: ConfigFile = PrivateAttr()

    @property
    def configured_models(self) -> dict[str, ModelConfig]:
        """The models that a request may name. The first entry is the default model."""
        return self._configured_models

    @property
    def config_path(self) -> Path:
        return self.config or DEFAULT_CONFIG_PATH

    @property
    def config_file(self) -> ConfigFile:
        return self._config_file

    def replace_models(self, models: dict[str, ModelConfig]) -> Self:
        """Return a copy whose `configured_models` are `models`."""
        settings = self.model_copy()
        settings._configured_models = models  # noqa: SLF001
        return settings

    def _load_config_file(self) -> ConfigFile:
        """Read redraft.toml, which may be missing unless `REDRAFT_CONFIG` names it."""
        if self.config or DEFAULT_CONFIG_PATH.exists():
            return read_config_file(self.config_path)
        return ConfigFile()

    @model_validator(mode="after")
    def _configure_models(self) -> Self:
        """Load redraft.toml, choose the default model, and build each model's configuration."""
        self._config_file = self._load_config_file()
        model_tables = self._config_file.models
        api_key = self.api_key.get_secret_value() if self.api_key else ""
        is_openai = is_openai_url(self.base_url)
        if self.model:
            default_name = self.model
        elif is_openai and (api_key or not model_tables):
            default_name = DEFAULT_OPENAI_MODEL
        else:
            default_name = next(iter(model_tables), "")
        environment_model_names = [default_name, *self.models]
        if is_openai and not api_key and not model_tables.keys() >= set(environment_model_names):
            hint = "set OPENAI_API_KEY, or set OPENAI_BASE_URL and REDRAFT_MODEL for another server"
            if model_tables:
                hint += f", or set REDRAFT_MODEL to a model in {self.config_path}"
            raise SetupError(f"OPENAI_API_KEY is not set; {hint}")
        if not default_name:
            raise SetupError("REDRAFT_MODEL is not set; set it to a model id at OPENAI_BASE_URL")
        inherited_fields = {"base_url", "reasoning_effort", "rpm", "tpm", "tool_api"}
        default_config = ModelConfig(
            "", "", api_key=api_key, **self.model_dump(include=inherited_fields)
        )
        self._configured_models = build_model_configs(
            environment_model_names, default_config, self._config_file, self.config_path
        )
        return self

    @field_validator("api_key")
    @classmethod
    def _validate_api_key(cls, key: SecretStr | None) -> SecretStr | None:
        return key and SecretStr(validate_api_key(key.get_secret_value()))

    @field_validator("models", "apps", "plugins", mode="before")
    @classmethod
    def _split_names(cls, names: str | list[str]) -> list[str]:
        return names.replace(",", " ").split() if isinstance(names, str) else names
