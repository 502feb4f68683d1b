"""Switches lazy imports on and off. Over half of the modules that libraries import are unused."""

import sys
from pkgutil import resolve_name


def make_imports_lazy() -> None:
    """Defer every later import until its first use.

    Only short-lived commands should call this function. A service must detect a missing module at
    start-up, and not during a job.
    """
    sys.set_lazy_imports("all")


def make_imports_eager() -> None:
    """Restore normal imports, so that user code has the standard import semantics."""
    sys.set_lazy_imports("normal")


def import_openai_client() -> None:
    """Import openai's client without its 600 modules of types, which take up to a second.

    Leaves lazy imports switched off, whatever the previous mode was.
    """
    make_imports_lazy()
    resolve_name("openai:AsyncOpenAI")
    make_imports_eager()
