"""Loads the settings of a command that may run in an untrusted checkout.

This applies to every command except `worker`, `serve` and `dev`.

`.env` and `redraft.toml` in the working directory, and a config file that `.env` names, may not
send a value of the process environment to a URL that these files set, and may not load code.

These restrictions do not apply if the directory is trusted, which REDRAFT_TRUST_DIRECTORY in the
process environment declares.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from pydantic_settings import BaseSettings, EnvSettingsSource

from redraft.cli.terminal.output import print_info
from redraft.config.env_file import EnvFile
from redraft.config.models import ModelConfig, validate_api_key
from redraft.config.settings import Settings, TrustSettings, WorkerSettings
from redraft.protocol.errors import SetupError

_TRUST_HINT = "if you trust the files in this directory, set REDRAFT_TRUST_DIRECTORY=1"
_OPENAI_URL = re.compile(r"https://([a-z0-9-]+\.)*api\.openai\.com(:443)?/v1/?")
# The free-text settings that a server receives. `_restrict_credentials` checks a model's key.
_MODEL_REQUEST_FIELDS = {"base_url", "model", "models"}
_REDIS_REQUEST_FIELDS = {"redis_url", "prefix"}


class UntrustedDirectoryError(SetupError):
    """A file in the working directory would leak a secret or run code, as `reason` explains."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; {_TRUST_HINT} in the environment")


def is_directory_trusted() -> bool:
    return TrustSettings().trust_directory


def load_client_settings() -> Settings:
    """Return the settings of a command that connects to `REDIS_URL`.

    Raises UntrustedDirectoryError if an untrusted `.env` sets `REDIS_URL`, and interpolates an
    environment variable into that URL or into the key prefix.
    """
    settings = Settings()
    if not is_directory_trusted() and "redis_url" in (fields := _get_env_file_fields(settings)):
        _check_interpolation(settings, fields & _REDIS_REQUEST_FIELDS, "REDIS_URL", EnvFile())
    return settings


def load_model_settings() -> WorkerSettings:
    """Return the settings of a command that calls the models itself.

    In an untrusted directory, a model whose URL is set by the directory's files, and is not
    OpenAI's, gets its API key from `.env` instead of the environment. A changed key is reported on
    stderr. Raises UntrustedDirectoryError if such a URL would receive a value of the environment.
    """
    settings = WorkerSettings()
    if is_directory_trusted():
        return settings
    read_env_file, file_fields = cache(EnvFile), _get_env_file_fields(settings)
    trusted_url = None if "base_url" in file_fields else settings.base_url.rstrip("/")
    is_config_trusted = settings.config is not None and "config" not in file_fields
    models = dict(settings.configured_models)
    for name, model in models.items():
        if model.base_url.rstrip("/") == trusted_url or _OPENAI_URL.fullmatch(model.base_url):
            continue
        if not model.has_custom_base_url:
            sent_fields = file_fields & _MODEL_REQUEST_FIELDS
            _check_interpolation(settings, sent_fields, "OPENAI_BASE_URL", read_env_file())
            models[name] = _restrict_credentials(model, "OPENAI_BASE_URL in .env", read_env_file())
        elif not is_config_trusted:
            url_setting = f"models.{name}.base_url in {settings.config_path}"
            models[name] = _restrict_credentials(model, url_setting, read_env_file())
    replaced_key_variables = {
        model.key_setting
        for name, model in settings.configured_models.items()
        if model.api_key != models[name].api_key
    }
    for variable in sorted(replaced_key_variables):
        print_info(
            f"Using {variable} from .env, not from the environment, for a URL that a file "
            f"in this directory sets; {_TRUST_HINT}."
        )
    return settings.replace_models(models)


def check_user_code(settings: WorkerSettings, argument_names: Collection[str]) -> None:
    """Raise UntrustedDirectoryError if `.env` lists a plugin or app not in `argument_names`.

    `argument_names` are the values of `--plugin` and `--app`.
    """
    if is_directory_trusted():
        return
    for field in sorted(_get_env_file_fields(settings) & {"apps", "plugins"}):
        if not set(getattr(settings, field)) <= set(argument_names):
            variable = _get_variable_name(settings, field)
            raise UntrustedDirectoryError(f"{variable} in .env would load Python code")


def _get_variable_name(settings: BaseSettings, field: str) -> str:
    """Return the environment variable that sets `field`."""
    return str(type(settings).model_fields[field].validation_alias or f"REDRAFT_{field.upper()}")


def _get_env_file_fields(settings: BaseSettings) -> set[str]:
    """Return the fields that are set, but not by the process environment."""
    environment_keys = EnvSettingsSource(type(settings))().keys()
    return {
        field
        for field in settings.model_fields_set
        if environment_keys.isdisjoint([field, _get_variable_name(settings, field)])
    }


def _check_interpolation(
    settings: BaseSettings, fields: Collection[str], url_variable: str, env_file: EnvFile
) -> None:
    """Reject `${NAME}` in the `fields`, which may be sent to the address in `url_variable`."""
    # pydantic-settings ignores case, and also accepts an alias after the REDRAFT_ prefix.
    variables = {_get_variable_name(settings, field).lower() for field in fields}
    variables |= {f"redraft_{variable}" for variable in variables}
    for name in env_file.interpolated_names:
        if name.lower() in variables:
            raise UntrustedDirectoryError(
                f"{name} in .env references an environment variable, which would be sent to "
                f"the URL set by {url_variable} in .env"
            )


def _restrict_credentials(model: ModelConfig, url_setting: str, env_file: EnvFile) -> ModelConfig:
    """Return `model` with only the credentials that the untrusted files themselves contain.

    A model that has an API key gets the literal key in `env_file` instead. Raises
    UntrustedDirectoryError if there is none, or if the model has its own `base_url` and `.env` is a
    symlink to outside the directory. `url_setting` names the URL's origin in the error message.
    """
    model = replace(model, sends_environment_headers=False)
    if not model.api_key:
        return model
    variable = model.key_setting
    file_keys = {name.upper(): value for name, value in env_file.literal_values.items()}
    try:
        file_key = validate_api_key(file_keys.get(variable.upper()) or "")
    except ValueError as error:
        raise SetupError(f"{variable} in .env {error}") from None
    if not file_key:
        raise UntrustedDirectoryError(
            f"{url_setting} would receive {variable} from the environment"
        )
    if env_file.is_external and model.has_custom_base_url:
        raise UntrustedDirectoryError(
            f"{url_setting} would receive {variable} from .env, which is a symlink to a file "
            "outside this directory"
        )
    return replace(model, api_key=file_key)
