"""The plugins that a worker has loaded. A request can refer only to their steps and checks."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from redraft.plugins.plugin import Plugin, PluginFunction
from redraft.protocol.checks import LIMIT_CHECKS, TERM_CHECKS
from redraft.protocol.errors import SetupError, build_unknown_name_error
from redraft.protocol.requests import EditRequest, Request
from redraft.runtime.user_code import format_exception, load_object

_UNKNOWN_NAME_HINT = "load its plugin with --plugin or REDRAFT_PLUGINS"


class LoadedPlugins:
    """The steps and checks of a worker's plugins, indexed by name, and the plugins' resources."""

    def __init__(self, references: Iterable[str | Plugin]) -> None:
        """Load `references`, each a `Plugin` or its import path, such as "shop:plugin"."""
        self._references = {load_object(reference, Plugin): reference for reference in references}
        plugins = list(self._references)
        self.steps = _merge_functions("step", (plugin.step.functions for plugin in plugins))
        self.checks = _merge_functions("check", (plugin.check.functions for plugin in plugins))
        self.resources: dict[Plugin, Any] = {}
        for name in self.checks:
            if name in (*LIMIT_CHECKS, *TERM_CHECKS):
                raise SetupError(
                    f"a plugin's check cannot be named {name}, which is a built-in rule"
                )

    @asynccontextmanager
    async def open_resources(self) -> AsyncIterator[None]:
        """Enter each plugin's `lifespan` for the block, and store its value in `resources`."""
        async with AsyncExitStack() as stack:
            for plugin, reference in self._references.items():
                try:
                    self.resources[plugin] = await stack.enter_async_context(plugin.open_resource())
                except Exception as error:
                    message = f"plugin {reference} failed to start: {format_exception(error)}"
                    raise SetupError(message) from error
            yield

    def validate_references(self, request: Request) -> None:
        """Raise InvalidRequest if `request` names a step or a check that is not loaded."""
        for field_path, kind, name in iter_plugin_references(request):
            functions = self.steps if kind == "step" else self.checks
            if name not in functions:
                raise build_unknown_name_error(field_path, name, functions, _UNKNOWN_NAME_HINT)


def iter_plugin_references(request: Request) -> Iterator[tuple[str, str, str]]:
    """Yield `(field path, "step" or "check", name)` for each plugin function in `request`."""
    if not isinstance(request, EditRequest):
        return
    rules_by_path = {"rules": request.rules}
    steps, _ = request.get_stages()
    for index, step in enumerate(steps):
        rules_by_path[f"steps.{index}.rules"] = step.rules
        if step.use:
            yield f"steps.{index}.use", "step", step.use
    for field_path, rules in rules_by_path.items():
        if not rules:
            continue
        for field_rules in (rules, *rules.fields.values()):
            for name in field_rules.checks:
                yield f"{field_path}.checks", "check", name


def _merge_functions(
    kind: str, tables: Iterable[dict[str, PluginFunction]]
) -> dict[str, PluginFunction]:
    """Merge `tables`, whose `kind` is "step" or "check". Raise SetupError on a duplicate name."""
    functions: dict[str, PluginFunction] = {}
    for table in tables:
        if duplicate_names := functions.keys() & table.keys():
            raise SetupError(f"two plugins have a {kind} named {min(duplicate_names)}")
        functions |= table
    return functions
