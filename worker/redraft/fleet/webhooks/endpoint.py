"""Signs a webhook message, and posts it to the webhook's URL."""

from datetime import UTC, datetime

import aiohttp
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from redraft.config.models import read_secret
from redraft.config.settings import WorkerSettings
from redraft.protocol.errors import SetupError
from redraft.store.webhooks.messages import WebhookMessage

POST_TIMEOUT_SECONDS = 15


class WebhookEndpoint:
    """The URL and the signing secret of one webhook in redraft.toml."""

    def __init__(self, url: str, secret: str) -> None:
        self._url = url
        try:
            self._signer = Webhook(secret)
        except ValueError, EmptyWebhookSecretError:
            hint = 'generate a secret with: echo "whsec_$(openssl rand -base64 32)"'
            raise ValueError(f"secret_env: the secret is not base64; {hint}") from None

    async def post_message(
        self, session: aiohttp.ClientSession, message: WebhookMessage
    ) -> str | None:
        """Post `message` once. Return None after a 2xx response, and otherwise an error message.

        The error message never contains the URL, which may be a secret.
        """
        body, now = _encode_body(message), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, body.decode()),
        }
        try:
            request = session.post(self._url, data=body, headers=headers, allow_redirects=False)
            async with request as response:
                status_code = response.status
        except TimeoutError:
            return f"no response within {POST_TIMEOUT_SECONDS} s"
        except Exception as error:  # A malformed response must not stop the worker.
            return f"the request failed ({type(error).__name__})"
        if 200 <= status_code < 300:
            return None
        if 300 <= status_code < 400:
            return f"HTTP {status_code}, a redirect, which is never followed"
        return f"HTTP {status_code}"


def _encode_body(message: WebhookMessage) -> bytes:
    """Return the JSON body. `message.data` is JSON already, so it is not parsed again."""
    created_at = datetime.fromtimestamp(message.created_at_ms / 1000, UTC)
    timestamp = created_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    body = f'{{"type":"{message.type}","timestamp":"{timestamp}","data":{message.data}}}'
    return body.encode(errors="replace")  # The id of a rejected job may be invalid UTF-8.


def build_webhook_endpoints(settings: WorkerSettings) -> dict[str, WebhookEndpoint]:
    """Return the endpoints by webhook name. Raise `SetupError` for a missing or invalid secret."""
    endpoints = {}
    for name, table in settings.config_file.webhooks.items():
        try:
            secret = read_secret(table.secret_env, "secret_env")
            endpoints[name] = WebhookEndpoint(table.url, secret)
        except ValueError as error:
            raise SetupError(f"{settings.config_path}: webhooks.{name}.{error}") from None
    return endpoints
