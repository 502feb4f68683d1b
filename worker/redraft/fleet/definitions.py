"""The models, pipelines, apps and plugins of one worker, and the validation of requests.

An envelope is a job as it was submitted, with the request's fields in `k`. A pipeline is a named,
versioned set of request fields in redraft.toml. A ceiling is the operator's maximum for a request
field. A model's target is a hash of its server's URL and the provider's name for it.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import to_json

from redraft.agent.app import App
from redraft.agent.loading import load_apps
from redraft.client.definitions import check_defined
from redraft.config.settings import WorkerSettings
from redraft.fleet.calls.model_registry import ModelRegistry
from redraft.plugins.loaded import LoadedPlugins, iter_plugin_references
from redraft.plugins.plugin import Plugin
from redraft.protocol.ceilings import Ceilings
from redraft.protocol.envelope import Envelope
from redraft.protocol.errors import InvalidRequest, RedisFull, SetupError
from redraft.protocol.field_types import MAX_NAME_LENGTH
from redraft.protocol.pipelines import Pipeline, build_undefined_error
from redraft.protocol.reports import WorkerReport
from redraft.protocol.requests import REQUEST_CLASSES, Request
from redraft.store.model_targets import ModelTarget
from redraft.store.store import Store


class UnsupportedRequest(InvalidRequest):
    """The request needs a definition, or a version of redraft, that this worker does not have."""

    def __init__(self, message: object, missing_names: Collection[str] = ()) -> None:
        super().__init__(str(message))
        self.missing_names = set(missing_names)
        """The undefined names, as `list_defined_names` formats them. Empty after a parse error."""


def list_defined_names(worker: WorkerReport) -> set[str]:
    """Return the names that `worker` defines, such as `model:large` and `step:tidy`."""
    kinds = ("model", "pipeline", "app", "step", "check")
    return {f"{kind}:{name}" for kind in kinds for name in getattr(worker, f"{kind}s")}


def _compute_hash(*values: object) -> str:
    return hashlib.blake2b(to_json(values), digest_size=8).hexdigest()


class Definitions:
    """The models, pipelines, apps and plugins that a request may reference on this worker.

    Two hashes identify equivalent workers during a deploy. Workers with the same
    `validation_hash` accept the same request fields and limits. Workers with the same `config_hash`
    also define the same names.

    `has_peers` is whether other workers may share the Redis. If not, the hashes omit the schemas.
    """

    def __init__(
        self,
        settings: WorkerSettings,
        store: Store,
        models: ModelRegistry,
        apps: Sequence[str | App[Any]],
        plugins: Sequence[str | Plugin],
        *,
        has_peers: bool,
    ) -> None:
        self.models = models
        self.apps = load_apps([*settings.apps, *apps])
        self.plugins = LoadedPlugins([*settings.plugins, *plugins])
        self.pipelines = {
            name: Pipeline(table) for name, table in settings.config_file.pipelines.items()
        }
        self.has_user_code = bool(settings.apps or apps or settings.plugins or plugins)
        self._settings = settings
        self._store = store
        self._retry_until_available = store.connection.retry_until_available
        self._pipelines_by_version = {
            pipeline.version: pipeline for pipeline in self.pipelines.values()
        }
        self.model_targets = {
            name: ModelTarget(_compute_hash(model.base_url.rstrip("/")), model.model)
            for name, model in models.configs.items()
        }
        # The schemas take about 50 ms to build, and are needed only to compare with other workers.
        hashed_classes = REQUEST_CLASSES.values() if has_peers else ()
        schemas = [request_class.model_json_schema() for request_class in hashed_classes]
        ceilings = settings.model_dump(include=set(Ceilings.model_fields))
        self.validation_hash = _compute_hash(
            list(REQUEST_CLASSES), schemas, ceilings, models.list_unpriced_models()
        )
        self.config_hash = _compute_hash(
            self.validation_hash,
            self.model_targets,
            {name: pipeline.version for name, pipeline in self.pipelines.items()},
            [sorted(self.apps), sorted(self.plugins.steps), sorted(self.plugins.checks)],
        )

    async def publish_definitions(self) -> None:
        """Store the pipelines and model targets in Redis, for clients and other workers."""
        await self._store.pipelines.publish_pipelines(self.pipelines)
        with suppress(RedisFull):  # A worker must be able to start on a full Redis.
            await self._store.model_targets.publish_targets(self.model_targets)

    def check_pipelines(self) -> None:
        """Raise `SetupError` for a pipeline whose jobs would all fail, so that the deploy stops."""
        path, webhooks = self._settings.config_path, self._settings.config_file.webhooks
        for name, pipeline in self.pipelines.items():
            try:
                webhook = self.check_request(pipeline.build_minimal_request()).webhook
                if webhook and webhook not in webhooks:
                    raise build_undefined_error("webhook", webhook, webhooks)
            except InvalidRequest as error:
                raise SetupError(f"{path}: pipelines.{name}.{error}") from None

    async def check_webhook(self, name: object) -> None:
        """Raise `InvalidRequest` unless a worker defines the webhook `name`.

        During a deploy, another worker may define the webhook, and then posts the message.

        A `name` that is not a string means that the job has no webhook, and is accepted.
        """
        if isinstance(name, str) and name not in self._settings.config_file.webhooks:
            await self._retry_until_available(partial(check_defined, self._store, "webhook", name))

    async def resolve_pipeline(self, envelope: Envelope, version: str | None) -> Pipeline | None:
        """Return the pipeline that `envelope` names, or None. Read it from Redis if necessary.

        `version` is the version that the job started with, or None for a job that has not started.

        Raises `UnsupportedRequest` if no worker defines the name, and `InvalidRequest` if the
        version is not in Redis.
        """
        name, pipeline_store = envelope.k.get("pipeline"), self._store.pipelines
        if not isinstance(name, str):
            return None
        if version is None and name in self.pipelines:
            return self.pipelines[name]
        if version is None:  # During a deploy, a newer worker may have published the pipeline.
            published_versions = await self._retry_until_available(
                pipeline_store.read_published_versions
            )
            if (version := published_versions.get(name)) is None:
                error = build_undefined_error(
                    "pipeline", name[:MAX_NAME_LENGTH], published_versions | self.pipelines
                )
                raise UnsupportedRequest(error, [f"pipeline:{name[:MAX_NAME_LENGTH]}"])
        if version not in self._pipelines_by_version:
            pipeline = await self._retry_until_available(
                partial(pipeline_store.read_pipeline, version)
            )
            if pipeline is None:
                raise InvalidRequest(f"pipeline: version {version} is not in Redis; retry the job")
            self._pipelines_by_version[version] = pipeline
        return self._pipelines_by_version[version]

    def parse_request(self, envelope: Envelope, pipeline: Pipeline | None) -> Request:
        """Return the request with the defaults of `pipeline`, or raise `UnsupportedRequest`."""
        try:
            return pipeline.resolve_request(envelope) if pipeline else envelope.parse_request()
        except InvalidRequest as error:
            raise UnsupportedRequest(error) from None

    def check_request(self, request: Request) -> Request:
        """Return `request` with each default that exceeds a ceiling lowered to that ceiling.

        Raise `UnsupportedRequest` if `request` names an undefined model, step or check. Raise
        `InvalidRequest` if an explicit value exceeds its ceiling, or `max_cost` needs an unknown
        price.
        """
        request = self._settings.apply(request)
        try:
            self.models.validate_request(request)
            self.plugins.validate_references(request)
        except InvalidRequest as error:
            if missing_names := self._find_missing_names(request):
                raise UnsupportedRequest(error, missing_names) from None
            raise
        return request

    def check_app(self, name: str | None) -> None:
        """Raise `UnsupportedRequest` if this worker has not loaded the app `name`."""
        if name and name not in self.apps:
            message = f"app: {name!r} is not loaded; the loaded apps are {', '.join(self.apps)}"
            raise UnsupportedRequest(message, [f"app:{name}"])

    def _find_missing_names(self, request: Request) -> set[str]:
        """Return the model, step and check names in `request` that this worker does not define."""
        defined_names: dict[str, Collection[str]] = {
            "model": self.models.configs,
            "step": self.plugins.steps,
            "check": self.plugins.checks,
        }
        references = [("model", name) for name in request.get_model_references().values() if name]
        references += [(kind, name) for _, kind, name in iter_plugin_references(request)]
        return {f"{kind}:{name}" for kind, name in references if name not in defined_names[kind]}
