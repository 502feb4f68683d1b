"""Collecting the `Check` records of this package, and running their finders in order.

A finder is the function of a check. It takes a `Comparison`, which is a source text aligned with
its edit, and yields a `Finding` for each problem.
"""

from importlib import import_module
from pkgutil import iter_modules

from redraft.editing import checks
from redraft.editing.checks.base import Check, Finder, Finding
from redraft.editing.replies.comparison import Comparison
from redraft.protocol.checks import CheckName


def run_comparison_checks(comparison: Comparison) -> list[Finding]:
    """Return the findings about what the edit changed."""
    return [finding for find in _COMPARISON_FINDERS for finding in find(comparison)]


def run_output_checks(comparison: Comparison) -> list[Finding]:
    """Return the findings about content that the edit must not have, even if the source has it.

    An example is an email address after a redaction. See `Check.is_output_check`.
    """
    return [finding for find in _OUTPUT_FINDERS for finding in find(comparison)]


def _collect_checks() -> list[Check]:
    """Return the module-level records of every module here, in the order of `CheckName`."""
    modules = (
        import_module(f"{checks.__name__}.{module.name}")
        for module in iter_modules(checks.__path__)
    )
    records = dict.fromkeys(
        value for module in modules for value in vars(module).values() if isinstance(value, Check)
    )
    return sorted(records, key=lambda check: list(CheckName).index(check.name))


def _list_finders(*, is_output_check: bool) -> list[Finder]:
    """Return the distinct finders. A shared finder has the position of its first check."""
    return list(
        dict.fromkeys(
            check.find
            for check in CHECKS
            if check.find and check.is_output_check == is_output_check
        )
    )


CHECKS = _collect_checks()
_COMPARISON_FINDERS = _list_finders(is_output_check=False)
_OUTPUT_FINDERS = _list_finders(is_output_check=True)
