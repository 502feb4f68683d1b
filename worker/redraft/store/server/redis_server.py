"""Connecting to the Redis server that a URL names, and translating its errors."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection, Connection, DefaultParser, parse_url
from redis.asyncio.sentinel import Sentinel

from redraft.protocol.errors import RedisFull, RedisUnavailable, RedraftError, SetupError
from redraft.store.server.url_options import CONNECT_TIMEOUT_SECONDS, TlsOptions, parse_query

DEFAULT_URL = "redis://localhost:6379"
REDIS_ERRORS = (exceptions.RedisError, OSError)

_DEFAULT_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUT_SECONDS = 1
"""Short, because the next sentinel is queried after a timeout."""
_TRANSIENT_ERROR_PREFIXES = (
    "BUSY",
    "MASTERDOWN",
    "MISCONF",
    "NOREPLICAS",
    "READONLY",
    "Link with MASTER",
)
_CERTIFICATE_ERROR_PATTERN = re.compile(r"certificate verify failed: (.*?)\.? \(_ssl")
"""Matched against the message, because redis-py discards the type of a sentinel's error."""
_DISCONNECT_PATTERN = re.compile("alert|Connection (lost|closed|reset)|Broken pipe")
"""A server that requires a client certificate often disconnects before its reason can be read."""


class _NotifyingParser(DefaultParser):  # type: ignore[misc, valid-type]
    """Reports each socket read, so that a large reply on a slow network does not time out."""

    def __init__(self, on_data_received: Callable[[], None], socket_read_size: int) -> None:
        super().__init__(socket_read_size)
        self._on_data_received = on_data_received

    async def read_from_socket(self) -> Any:
        has_data = await super().read_from_socket()
        self._on_data_received()
        return has_data


class _TlsConnection(Connection):
    """A connection with the SSL context of `tls_options`. See `TlsOptions` for why it is needed."""

    def __init__(self, *, tls_options: TlsOptions, **connection_options: Any) -> None:
        super().__init__(**connection_options)
        self._tls_options = tls_options

    def _connection_arguments(self) -> Mapping[str, Any]:
        # A new context for each connection, so that a renewed certificate needs no restart.
        return {**super()._connection_arguments(), "ssl": self._tls_options.create_ssl_context()}


class RedisServer:
    """The server at a `redis://`, `rediss://` or `unix://` URL.

    With `+sentinel` after one of the first two schemes, it is a Sentinel service's current primary.
    """

    def __init__(self, url: str | None) -> None:
        try:
            self._configure_from_url(url or DEFAULT_URL)
        except ValueError as error:
            # An invalid port is often part of a password with an unescaped "/" or "#".
            cause = "its port is not a number" if "Port" in str(error) else error
            raise SetupError(f"REDIS_URL is not valid: {cause}") from None

    def _configure_from_url(self, url: str) -> None:
        """Set the connection options and any Sentinel clients, without connecting.

        Raise ValueError if `url` is invalid.
        """
        url_parts = urlsplit(url)
        credentials, _, hosts = url_parts.netloc.rpartition("@")
        self.display_url = f"{url_parts.scheme}://{hosts}{url_parts.path}"
        """The URL without its credentials and options."""
        scheme = url_parts.scheme.removesuffix("+sentinel")
        uses_sentinel = scheme != url_parts.scheme
        self._service_name, _, database = url_parts.path.strip("/").partition("/")
        location = f"/{database}" if uses_sentinel else f"{hosts}{url_parts.path}"
        # Parse the address first: with an unescaped "?" in the password, the query is a suffix of
        # the password, which an error about an unknown option would disclose.
        address: dict[str, Any] = dict(parse_url(f"{scheme}://{credentials}@{location}"))
        options, tls_options = parse_query(url_parts.query, scheme)
        # As in redis-py, `?db=` overrides the path, and the credentials override `?password=`.
        if options.db is not None:
            address.pop("db", None)

        self._connection_class: type[AbstractConnection] = address.pop(
            "connection_class", Connection
        )
        transport_options: dict[str, Any] = {"protocol": 2}
        if tls_options:
            self._connection_class = _TlsConnection
            transport_options["tls_options"] = tls_options
        self._connection_options = (
            transport_options | options.to_connection_kwargs(scheme) | address
        )
        self._may_need_client_certificate = bool(tls_options and not tls_options.ssl_certfile)
        self._min_connect_timeout_seconds = options.socket_connect_timeout or 0

        self._sentinel: Sentinel | None = None
        if uses_sentinel:
            sentinel_options = transport_options | {
                "username": options.sentinel_username,
                "password": options.sentinel_password,
                "socket_timeout": _SENTINEL_TIMEOUT_SECONDS,
                "socket_connect_timeout": options.socket_connect_timeout
                or _SENTINEL_TIMEOUT_SECONDS,
            }
            self._sentinel = Sentinel([])  # type: ignore[no-untyped-call]
            self._sentinel.sentinels = [
                self._create_sentinel_client(host, sentinel_options) for host in hosts.split(",")
            ]

    def _create_sentinel_client(self, host_and_port: str, options: dict[str, Any]) -> Redis:
        address = urlsplit(f"//{host_and_port}")
        port = address.port or _DEFAULT_SENTINEL_PORT
        pool = ConnectionPool(self._connection_class, host=address.hostname, port=port, **options)
        return Redis.from_pool(pool)

    async def _discover_primary(self) -> dict[str, Any]:
        """Return the `host` and `port` that the sentinels report, or {} without Sentinel."""
        if self._sentinel is None:
            return {}
        host, port = await self._sentinel.discover_master(self._service_name)
        return {"host": host, "port": port}

    async def connect(
        self,
        timeout_seconds: float = 2 * CONNECT_TIMEOUT_SECONDS,
        on_data_received: Callable[[], None] = lambda: None,
    ) -> AbstractConnection:
        """Open a connection. `timeout_seconds` includes the authentication.

        A longer `socket_connect_timeout` in the URL overrides it. `on_data_received` is called
        after each read from the socket.
        """
        fixed_options: dict[str, Any] = {
            "decode_responses": True,
            # Bytes that are not UTF-8, such as a pickle, must reach our validation unchanged.
            "encoding_errors": "surrogateescape",
            "socket_timeout": None,
            "parser_class": partial(_NotifyingParser, on_data_received),
        }
        options = self._connection_options | fixed_options | await self._discover_primary()
        connection = self._connection_class(**options)
        try:
            async with asyncio.timeout(max(timeout_seconds, self._min_connect_timeout_seconds)):
                await connection.connect()  # type: ignore[no-untyped-call]
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
        self._may_need_client_certificate = False
        return connection

    async def has_primary_changed(self, connection: AbstractConnection) -> bool:
        """Return whether the sentinels report a primary other than the peer of `connection`.

        After a failover, the old primary temporarily accepts writes, and then discards them.
        """
        try:
            primary = await self._discover_primary()
        except REDIS_ERRORS:
            return False
        return any(getattr(connection, name) != value for name, value in primary.items())

    def translate_error(self, error: Exception) -> RedraftError:
        """Return a `RedisUnavailable` if a retry may help, and otherwise a `SetupError`."""
        message = str(error) or "the operation timed out"
        if isinstance(error, exceptions.OutOfMemoryError) or "OOM command" in message:
            return RedisFull(
                f"Redis at {self.display_url} is full; increase maxmemory, or delete finished jobs"
            )
        if isinstance(error, exceptions.AuthenticationError):
            return SetupError(
                f"Redis at {self.display_url} rejected the credentials in REDIS_URL: {message}"
            )
        if certificate_error := _CERTIFICATE_ERROR_PATTERN.search(message):
            cause = certificate_error[1]
            # Not a SetupError, because running workers should wait for a certificate's renewal.
            return RedisUnavailable(
                f"the TLS certificate of Redis at {self.display_url} was rejected ({cause}); "
                f"{_get_certificate_hint(cause)}, or add ssl_cert_reqs=none to REDIS_URL to "
                "encrypt without verifying the server"
            )
        if self._may_need_client_certificate and _DISCONNECT_PATTERN.search(message):
            message += "; if Redis requires a client certificate, set ssl_certfile and ssl_keyfile"
        is_read_only = isinstance(error, exceptions.ReadOnlyError)
        is_transient = is_read_only or message.startswith(_TRANSIENT_ERROR_PREFIXES)
        if isinstance(error, exceptions.ResponseError) and not is_transient:
            return SetupError(f"Redis at {self.display_url} rejected a command: {message}")
        return RedisUnavailable(
            f"cannot reach Redis at {self.display_url} (check REDIS_URL): {message}"
        )

    async def close(self) -> None:
        """Close the Sentinel clients. A connection from `connect` stays open."""
        if self._sentinel:
            for sentinel_client in self._sentinel.sentinels:
                await sentinel_client.aclose()


def _get_certificate_hint(openssl_message: str) -> str:
    if "mismatch" in openssl_message:
        return "use a host name that the certificate lists, or add ssl_check_hostname=false"
    if "expired" in openssl_message or "not yet valid" in openssl_message:
        return "renew the certificate, and check the system clock"
    if "self-signed" in openssl_message or "issuer" in openssl_message:
        return "specify the issuer's CA certificate with ssl_ca_certs=/path/ca.pem"
    return "issue a new certificate, or try ssl_exclude_verify_flags=VERIFY_X509_STRICT"
