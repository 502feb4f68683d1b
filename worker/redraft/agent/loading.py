"""Loads the apps that an operator configures. A job can only select one of these by name."""

from collections.abc import Iterable
from typing import Any

from redraft.agent import document
from redraft.agent.app import App
from redraft.protocol.errors import SetupError
from redraft.runtime.user_code import load_object


def load_apps(references: Iterable[str | App[Any]]) -> dict[str, App[Any]]:
    """Return the document app and each referenced app, by name. A string is `module:attribute`.

    Raises SetupError if two different apps have the same name.
    """
    apps: dict[str, App[Any]] = {document.app.name: document.app}
    for reference in references:
        app = load_object(reference, App)
        if apps.setdefault(app.name, app) is not app:
            raise SetupError(f"two apps are named {app.name!r}")
    return apps
