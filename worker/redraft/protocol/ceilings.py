"""The operator's upper limits on the bounds that one request may set."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from pydantic_core import to_json

from redraft.protocol.errors import InvalidRequest
from redraft.protocol.requests import AgentRequest, EditRequest, FoldRequest, Request


class Ceilings(BaseModel):
    """Upper limits on request fields. Each is set by `REDRAFT_` plus its name in upper case."""

    model_config = ConfigDict(defer_build=True)

    max_depth: PositiveInt = 32
    max_attempts: PositiveInt = 10
    max_text_bytes: PositiveInt = 2 * 1024 * 1024
    max_tokens: PositiveInt = 100_000_000
    max_timeout: PositiveFloat = 86_400

    def apply(self, request: Request) -> Request:
        """Return `request` with each default that exceeds a ceiling lowered to that ceiling.

        Raises InvalidRequest if an explicitly set value exceeds its ceiling.
        """
        updates: dict[str, object] = {}
        self._lower_default(request, "max_depth", "max_depth", updates)
        self._lower_default(request, "max_attempts", "max_attempts", updates)
        self._lower_default(request, "timeout", "max_timeout", updates)
        self._check_ceiling("token_budget", request.token_budget or 0, "max_tokens")
        if isinstance(request, EditRequest):
            self._check_ceiling("text (in bytes)", len(request.text.encode()), "max_text_bytes")
        if isinstance(request, AgentRequest):
            for field in ("state", "set_state"):
                size_bytes = len(to_json(getattr(request, field)))
                self._check_ceiling(f"{field} (in bytes)", size_bytes, "max_text_bytes")
        if isinstance(request, FoldRequest):
            self._check_ceiling("steps", len(request.steps), "max_depth")
            if request.refine:
                refine_updates: dict[str, object] = {}
                self._lower_default(request.refine, "max_depth", "max_depth", refine_updates)
                if refine_updates:
                    updates["refine"] = request.refine.model_copy(update=refine_updates)
        return request.model_copy(update=updates) if updates else request

    def _lower_default(
        self, model: BaseModel, field: str, ceiling_name: str, updates: dict[str, object]
    ) -> None:
        """Add the ceiling to `updates` if the default of `field` exceeds it.

        Raises InvalidRequest if `model` explicitly sets `field` above the ceiling.
        """
        if (value := getattr(model, field)) > getattr(self, ceiling_name):
            if field in model.model_fields_set:
                self._check_ceiling(field, value, ceiling_name)
            updates[field] = getattr(self, ceiling_name)

    def _check_ceiling(self, field: str, value: float, ceiling_name: str) -> None:
        if value > (ceiling := getattr(self, ceiling_name)):
            raise InvalidRequest(
                f"{field}: {value} is over the limit of {ceiling}; "
                f"reduce the value, or increase REDRAFT_{ceiling_name.upper()}"
            )
