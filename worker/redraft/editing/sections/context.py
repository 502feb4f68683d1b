"""The settings that apply to every section of one step on one document.

A step is one editing instruction, and a section is the part of the text that one call edits.
"""

from collections.abc import Sequence
from typing import NamedTuple

from redraft.editing.rules.section_rules import SectionRules
from redraft.editing.steps.step_policy import StepPolicy


class EditContext(NamedTuple):
    """Everything other than the section itself that a prompt and its validation depend on."""

    policy: StepPolicy
    rules: SectionRules
    keep_terms: Sequence[str]
    target_language: str | None
    """The code of the language to translate into, "" if it is unknown, or None if there is none."""
    guide: str | None
    preface: str
    """Lines before the instruction that describe an entry. They are part of the reply's key."""
