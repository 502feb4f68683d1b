"""Validating the options in the query of a Redis URL.

They have redis-py's names, and must mean the same on every supported version of it. Its `parse_url`
cannot provide that: it accepts unknown names, 5.3 percent-decodes each value twice, and 8 rejects
`ssl_min_version=TLSv1_3`.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from redraft.protocol.errors import format_validation_error

CONNECT_TIMEOUT_SECONDS = 3

_IGNORED_OPTIONS = frozenset(
    "auto_close_connection_pool decode_responses encoding encoding_errors health_check_interval "
    "legacy_responses lib_name lib_version max_connections protocol retry_on_error "
    "retry_on_timeout single_connection_client socket_timeout timeout".split()
)
"""redraft does its own pooling, retries, decoding and timeouts. These options are accepted so that
a URL can be shared with a program that needs them."""


def _parse_ssl_constant(enum_class: type[Enum], prefix: str, text: str) -> Enum:
    """Find a member by its number, or by its name in any case, with or without `prefix`."""
    members = {name.removeprefix(prefix): member for name, member in enum_class.__members__.items()}
    normalized_text = text.strip().upper().removeprefix(prefix)
    for name, member in members.items():
        if normalized_text in (name.upper(), str(member.value)):
            return member
    raise ValueError(f"must be one of {', '.join(members).lower()}")


def _parse_verify_flags(text: str) -> list[Enum]:
    flag_names = text.strip("[]").split(",")
    return [_parse_ssl_constant(ssl.VerifyFlags, "VERIFY_", name) for name in flag_names]


_VerifyMode = Annotated[
    ssl.VerifyMode, BeforeValidator(partial(_parse_ssl_constant, ssl.VerifyMode, "CERT_"))
]
_TlsVersion = Annotated[
    ssl.TLSVersion, BeforeValidator(partial(_parse_ssl_constant, ssl.TLSVersion, ""))
]
_VerifyFlags = Annotated[tuple[ssl.VerifyFlags, ...], BeforeValidator(_parse_verify_flags)]


class _QueryModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class ConnectionOptions(_QueryModel):
    """The options that do not concern TLS."""

    db: NonNegativeInt | None = None
    username: str | None = None
    password: str | None = None
    client_name: str | None = None
    socket_connect_timeout: PositiveFloat | None = None
    socket_keepalive: bool | None = None
    socket_read_size: PositiveInt | None = None
    sentinel_username: str | None = None
    sentinel_password: str | None = None

    def to_connection_kwargs(self, scheme: str) -> dict[str, Any]:
        """Return the arguments that redis-py's connection class for `scheme` accepts."""
        excluded_names = {"sentinel_username", "sentinel_password"}
        if scheme == "unix":
            excluded_names.add("socket_keepalive")
        options = self.model_dump(exclude=excluded_names, exclude_none=True)
        return {"socket_connect_timeout": CONNECT_TIMEOUT_SECONDS} | options


class TlsOptions(_QueryModel):
    """The `ssl_*` options.

    Workers run on redis-py 5.3, because arq allows no later version. Its `SSLConnection` has no
    `ssl_password`, `ssl_ca_path` or verify flags, and does not check host names by default.
    """

    ssl_cert_reqs: _VerifyMode = ssl.CERT_REQUIRED
    ssl_check_hostname: bool = True
    ssl_include_verify_flags: _VerifyFlags = ()
    ssl_exclude_verify_flags: _VerifyFlags = ()
    ssl_min_version: _TlsVersion | None = None
    ssl_ciphers: str | None = None
    ssl_ca_certs: str | None = None
    ssl_ca_path: str | None = None
    ssl_ca_data: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile: str | None = None
    # redis-py puts the repr of its options in errors. With None, OpenSSL prompts for a password.
    ssl_password: str = Field(default="", repr=False)

    def create_ssl_context(self) -> ssl.SSLContext:
        """Return an SSL context with these options. Raise ValueError if an option is unusable."""
        context = ssl.create_default_context()
        context.check_hostname = self.ssl_check_hostname and self.ssl_cert_reqs != ssl.CERT_NONE
        context.verify_mode = self.ssl_cert_reqs
        for flag in self.ssl_include_verify_flags:
            context.verify_flags |= flag
        for flag in self.ssl_exclude_verify_flags:
            context.verify_flags &= ~flag
        if self.ssl_min_version:
            context.minimum_version = self.ssl_min_version
        if self.ssl_ciphers:
            with self._attribute_errors_to("ssl_ciphers"):
                context.set_ciphers(self.ssl_ciphers)
        if self.ssl_ca_certs or self.ssl_ca_path or self.ssl_ca_data:
            with self._attribute_errors_to("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data"):
                context.load_verify_locations(self.ssl_ca_certs, self.ssl_ca_path, self.ssl_ca_data)
        if certificate_path := self.ssl_certfile or self.ssl_keyfile:
            with self._attribute_errors_to("ssl_certfile", "ssl_keyfile", "ssl_password"):
                context.load_cert_chain(certificate_path, self.ssl_keyfile, self.ssl_password)
        return context

    @contextmanager
    def _attribute_errors_to(self, *option_names: str) -> Iterator[None]:
        """Convert an error to a ValueError that lists the `option_names` that are set."""
        try:
            yield
        except (OSError, TypeError) as error:
            configured_names = [name for name in option_names if name in self.model_fields_set]
            raise ValueError(f"{' or '.join(configured_names)} cannot be used: {error}") from None


def parse_query(query: str, scheme: str) -> tuple[ConnectionOptions, TlsOptions | None]:
    """Return the options in `query`, with TLS options only if `scheme` is "rediss".

    Raise ValueError for an invalid option. The message omits the value, which may be a password.
    """
    connection_values: dict[str, str] = {}
    tls_values: dict[str, str] = {}
    for name, value in parse_qsl(query):
        if name not in _IGNORED_OPTIONS:
            values = tls_values if name.startswith("ssl") else connection_values
            values.setdefault(name, value)  # As in redis-py, the first of two values is used.
    if tls_values and scheme != "rediss":
        raise ValueError(f"{min(tls_values)} is for TLS, so the URL must begin with rediss")
    if ocsp_names := [name for name in tls_values if "ocsp" in name]:
        raise ValueError(
            f"remove {ocsp_names[0]}; redis-py cannot check OCSP on asyncio connections"
        )
    try:
        options = ConnectionOptions.model_validate(connection_values)
        tls_options = TlsOptions.model_validate(tls_values) if scheme == "rediss" else None
    except ValidationError as error:
        message = format_validation_error(error).replace("unknown field", "unknown option")
        raise ValueError(message) from None
    if tls_options:
        # A missing file should fail at startup, and not look like an outage later.
        tls_options.create_ssl_context()
    return options, tls_options
