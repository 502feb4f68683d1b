"""A pytest fixture that runs a private Redis and a real worker, with a function as the model.

pytest loads this module in every project that has redraft installed, so its imports are minimal.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pytest

from redraft.testing.calls import Act as Act
from redraft.testing.calls import Call as Call
from redraft.testing.calls import Posted as Posted

if TYPE_CHECKING:  # pytest reads every name of a plugin, which would resolve a lazy import.
    from redraft.testing.fleet import Fleet as Fleet
else:

    def __getattr__(name):
        if name == "Fleet":
            return import_module("redraft.testing.fleet").Fleet
        raise AttributeError(f"module 'redraft.testing' has no attribute {name!r}")


@pytest.fixture
def redraft_fleet(monkeypatch: pytest.MonkeyPatch) -> Iterator[Callable[..., Fleet]]:
    """Yield a function that builds and starts a `Fleet`, which runs until the test ends."""
    from redraft.testing.fleet import Fleet

    with ExitStack() as stack:

        def start_fleet(*arguments: Any, **options: Any) -> Fleet:
            fleet = Fleet(*arguments, **options)
            return stack.enter_context(fleet.run_in_thread(monkeypatch))

        yield start_fleet
