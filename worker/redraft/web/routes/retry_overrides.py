"""The body of the routes that retry one job, a batch or a group."""

from typing import Any

from fastapi import Request
from pydantic import ConfigDict

from redraft.protocol.errors import build_unknown_name_error
from redraft.protocol.field_types import Count, StrictModel
from redraft.protocol.requests import Tier
from redraft.protocol.results import omit_if_none
from redraft.web.context import get_client
from redraft.web.inputs import read_model


class RetryOverrides(StrictModel):
    """The request fields that a retry may change."""

    model_config = ConfigDict(title="Bounds")

    max_attempts: Count | None = omit_if_none()
    token_budget: Count | None = omit_if_none()
    max_cost: float | None = omit_if_none()
    tier: Tier | None = omit_if_none()
    timeout: float | None = omit_if_none()
    deadline: float | None = omit_if_none()
    model: str | None = omit_if_none()
    partial: bool | None = omit_if_none()


async def read_retry_overrides(
    body_class: type[RetryOverrides], request: Request
) -> dict[str, Any]:
    """Return the non-null fields of the body.

    A `model` that no live worker has is rejected here, because a job can be retried only once.
    While no worker is live, any `model` is accepted.
    """
    body = await read_model(body_class, request)
    if body.model and (workers := (await get_client(request).status()).workers):
        model_names = {name for worker in workers for name in worker.models}
        if body.model not in model_names:
            raise build_unknown_name_error(
                "model", body.model, model_names, "select an available model"
            )
    return body.model_dump()
