"""The record of a violation of one of a request's rules.

The rules are length limits, banned words, a glossary and the checks of plugins. `doubts` are the
warnings in a job's result about text that was kept.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RuleViolation:
    """A violation by a whole text. Unlike a `Finding`, it has no aligned sentence pair."""

    check: str
    """A `CheckName`, or the name of a plugin's check."""
    reason: str
    """The description of the violation, which appears in prompts and in notices."""
    text: str = ""
    """The substring that violates the rule, or "" for the whole text."""
    is_certain: bool = True
    """If False, the violation is reported in `doubts` and causes no retry."""
    location: str | None = None
    """The key, row or cue of the entry, in a format that has entries."""


def select_certain_violations(violations: Iterable[RuleViolation]) -> list[RuleViolation]:
    return [violation for violation in violations if violation.is_certain]
