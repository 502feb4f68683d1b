"""The endpoints of all models that one worker can call, and the routing to their fallbacks.

A fallback is the model that replaces another during its outage. A starting job has been claimed
from the queue, and has not yet requested a rate limit permit for its text.
"""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

from redraft.config.settings import WorkerSettings
from redraft.fleet.calls.circuit_breaker import CircuitBreaker, CircuitBreakerConfig
from redraft.fleet.calls.endpoint import ModelEndpoint
from redraft.fleet.metrics import Metrics, ModelMetrics
from redraft.llm.provider import Provider
from redraft.llm.transport import Transport
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.requests import Request
from redraft.store.queue.claims import Claim, ModelLoad
from redraft.store.server.connection import Connection

_SILENCE_CHECK_INTERVAL_SECONDS = 0.5


class ModelRegistry:
    """Maps each configured model name to its `ModelEndpoint`.

    `on_capacity` is called when a model has capacity for more jobs, and `on_outage_change` when an
    outage may have begun or ended. Unless `pauses_on_outage` is set, an outage fails any job that
    has no available fallback.
    """

    def __init__(
        self,
        settings: WorkerSettings,
        connection: Connection,
        metrics: Metrics,
        on_capacity: Callable[[], None],
        on_outage_change: Callable[[], None],
        *,
        pauses_on_outage: bool,
        breaker_config: CircuitBreakerConfig,
    ) -> None:
        self.configs = settings.configured_models
        self.default_model = next(iter(self.configs))
        self._pauses_on_outage = pauses_on_outage
        self._metrics = metrics
        self._on_outage_change = on_outage_change
        base_urls = {config.base_url for config in self.configs.values()}
        self._transports_by_url = {base_url: Transport(base_url) for base_url in base_urls}
        self._breakers: list[CircuitBreaker] = []
        self._endpoints: dict[str, ModelEndpoint] = {}
        for name, config in self.configs.items():
            provider = Provider(config, self._transports_by_url[config.base_url])
            breaker = None
            if pauses_on_outage or config.fallback:
                on_change = partial(self._apply_probe_result, name)
                breaker = CircuitBreaker(
                    provider, connection, breaker_config, settings.call_timeout, on_change
                )
                self._breakers.append(breaker)
            self._endpoints[name] = ModelEndpoint(
                provider,
                breaker,
                settings,
                ModelMetrics(metrics, name),
                on_capacity,
                pauses_on_outage=pauses_on_outage,
            )

    def __getitem__(self, name: str) -> ModelEndpoint:
        return self._endpoints[name]

    def get_available_endpoint(self, name: str) -> ModelEndpoint:
        """Return the first of the model and its fallbacks that is not down, or else the model."""
        primary_endpoint = self._endpoints[name]
        if primary_endpoint.outage.reason:
            for endpoint in self._iter_fallback_chain(name):
                if not endpoint.outage.reason:
                    return endpoint
        return primary_endpoint

    def _iter_fallback_chain(self, name: str | None) -> Iterator[ModelEndpoint]:
        """Yield the endpoint of `name`, and then of each fallback. A cycle ends the chain."""
        visited_names = set()
        while name and name not in visited_names:
            visited_names.add(name)
            yield self._endpoints[name]
            name = self.configs[name].fallback

    def validate_request(self, request: Request) -> None:
        """Raise InvalidRequest for an unknown model, or an unpriced model with `max_cost`."""
        names_by_field = request.get_model_references()
        for field, name in names_by_field.items():
            if name and name not in self.configs:
                raise InvalidRequest(
                    f"{field}: {name!r} is not an allowed model "
                    f"({', '.join(self.configs)}); add it to REDRAFT_MODELS or to redraft.toml"
                )
        if request.max_cost:
            for name in names_by_field.values():
                self._require_prices(name or request.model or self.default_model)

    def _require_prices(self, name: str) -> None:
        """Raise InvalidRequest unless every model that may serve a call to `name` has a price."""
        for primary_model_name in (name, self.configs[name].escalate):
            for endpoint in self._iter_fallback_chain(primary_model_name):
                if not endpoint.is_priced:
                    raise InvalidRequest(f"max_cost: {endpoint.missing_price_message}")

    # The worker's status report

    def get_outage_reasons(self) -> dict[str, str]:
        """Return the reason for each current outage, by model name."""
        endpoints = self._endpoints.items()
        return {name: reason for name, endpoint in endpoints if (reason := endpoint.outage.reason)}

    def get_active_fallbacks(self) -> dict[str, str]:
        """Return the fallback that now serves each model that is down, by model name."""
        serving_names = {name: self.get_available_endpoint(name).name for name in self.configs}
        return {name: fallback for name, fallback in serving_names.items() if fallback != name}

    def list_saturated_models(self) -> list[str]:
        """Return the models whose pending calls fill at least half of their capacity."""
        endpoints = self._endpoints.items()
        return [name for name, endpoint in endpoints if endpoint.scheduler.is_saturated]

    def list_unpriced_models(self) -> list[str]:
        return [name for name, endpoint in self._endpoints.items() if not endpoint.is_priced]

    # Claiming jobs

    def get_loads(self, worker_count: int) -> dict[str, ModelLoad | None]:
        """Return each model's load, or None if the worker should not claim its jobs now.

        A load is the free capacity and the pending calls of the endpoint that now serves the model,
        given that `worker_count` workers share its rate limit. It is None if `pauses_on_outage` is
        set and that endpoint has a suspected or confirmed outage.
        """
        loads: dict[str, ModelLoad | None] = {}
        for name in self.configs:
            endpoint = self.get_available_endpoint(name)
            is_paused = self._pauses_on_outage and endpoint.outage.may_be_unavailable
            loads[name] = None if is_paused else endpoint.scheduler.get_load(worker_count)
        return loads

    def add_starting_job(self, claim: Claim) -> None:
        """Reserve capacity for a claimed job at the endpoint that will serve its first calls."""
        self.get_available_endpoint(claim.model).scheduler.add_starting_job(claim)

    def remove_starting_job(
        self, claim: Claim, excluded_endpoint: ModelEndpoint | None = None
    ) -> None:
        """Undo `add_starting_job` at the job's model and fallbacks, except `excluded_endpoint`."""
        for endpoint in self._iter_fallback_chain(claim.model):
            if endpoint is not excluded_endpoint:
                endpoint.scheduler.remove_starting_job(claim)

    def count_starting_bytes(self) -> int:
        """Return the total size of the claimed jobs that have not yet made a call."""
        return sum(endpoint.scheduler.starting_bytes for endpoint in self._endpoints.values())

    # Outages

    async def monitor_silence(self) -> None:
        """Until cancelled, periodically start probes of any model that has stopped responding.

        Returns immediately if no model has a circuit breaker.
        """
        while self._breakers:
            await asyncio.sleep(_SILENCE_CHECK_INTERVAL_SECONDS)
            for breaker in self._breakers:
                breaker.check_silence()

    def _apply_probe_result(self, name: str) -> None:
        """After a probe of model `name`, update its outage gauge and call `on_outage_change`.

        If the model is down, also stop the jobs that are calling it.
        """
        outage = self._endpoints[name].outage
        self._metrics.model_paused_gauge.labels(name).set(bool(outage.reason))
        outage.stop_affected_jobs(self._has_available_endpoint)
        self._on_outage_change()

    def _has_available_endpoint(self, name: str) -> bool:
        return not self.get_available_endpoint(name).outage.reason

    async def close(self) -> None:
        for breaker in self._breakers:
            breaker.stop_probing()
        for transport in self._transports_by_url.values():
            await transport.aclose()
