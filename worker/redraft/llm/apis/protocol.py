"""The interface that the modules `chat_completions` and `responses` both implement."""

from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

from redraft.llm.apis.usage import UsageFields
from redraft.llm.capabilities import ProviderCapabilities
from redraft.llm.completion import CompletionRequest, CompletionResponse


class WireApi(Protocol):
    PATH: str
    """Relative to the model's base URL."""
    USAGE_FIELDS: UsageFields

    def build_request_body(
        self, request: CompletionRequest, capabilities: ProviderCapabilities
    ) -> dict[str, Any]:
        """Return the JSON body for `request`, without the fields that the server has rejected."""

    def get_error(self, body: dict[str, Any]) -> Any:
        """Return the error object in a response with HTTP 200, or a false value if it has none."""

    def parse_response(self, body: dict[str, Any]) -> CompletionResponse:
        """Parse a body that has no error. Raise ProviderError if the reply was interrupted."""

    async def assemble_stream(
        self, events: AsyncIterator[Any], on_text: Callable[[str], None]
    ) -> dict[str, Any]:
        """Call `on_text` with each text delta, and return the equivalent non-streamed body."""
