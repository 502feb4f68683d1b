"""The record that defines a check, the findings that it reports, and helpers for their reasons.

A check compares a source text with a model's edit of it (the reply). A step is one editing
instruction of a job. Its permissions are the kinds of change that it may make: its fields declare
them, or else the instruction classifier infers them from its free text. A doubt is a warning to the
user about an edit that is kept. A protected span is a range that is not prose, such as code.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.editing.steps.permissions import Permission, Permissions
from redraft.protocol.checks import CheckName
from redraft.text.words import Edit, collapse_whitespace

_GENERIC_RETRY_HINT = "Change only what the edit asks for."
_MAX_QUOTED_TEXTS = 3
_MAX_QUOTATION_CHARS = 60

type Finder = Callable[[Comparison], Iterable[Finding]]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Check:
    """The definition of one check. Other code reads these fields, and does not compare names."""

    name: CheckName
    find: Finder | None
    """Yields the findings. Related checks can share a finder, which then runs only once. It is None
    for the check of a rule, which the rule runs with its own terms."""
    message: str = ""
    """The reason of each finding that has no more specific reason."""
    is_output_check: bool = False
    """Whether it states a requirement on the output, and is not about a change. Such a check runs
    after the request's rules, and no rule can excuse its findings."""
    can_occur_in_source: bool = False
    """Whether an unedited sentence can fail it, so that reverting a sentence does not clear it."""

    # What allows a finding.
    permitted_by: Permissions = ()
    """A step with any of these permissions may make the change. A finding can override the list."""
    if_named_in_instruction: Literal["permit", "doubt"] | None = None
    """What happens if the instruction contains all of a finding's `added_texts`, as "Replace Monday
    with Tuesday" does: the change is permitted, silently or with a doubt."""
    is_excusable_by_rules: bool = True
    """Whether a finding is discarded if a banned word or a glossary term explains the change."""

    # The doubt for a finding that only the instruction classifier, and no declared field, permits.
    permitted_message: str = ""
    """The reason of the doubt. If it is empty, there is no doubt."""
    keeps_reason_if_permitted: Callable[[Finding], bool] | None = None
    """Selects the findings that become a doubt with their own reason instead."""
    doubt_waived_by: Permission | None = None
    """There is no doubt if this is the permission that allows the finding."""

    # When a finding's `repair` is applied.
    repair_priority: int = 0
    """In each round, only the repairs of the highest priority are applied. Above 0 is for removing
    added text, which is safe even in a sentence that has other errors, and can change the
    alignment."""
    can_repair_rewording: bool = True
    """False if restoring the source's words is safe only in a step that keeps the wording."""

    # How the next attempt differs.
    retry_hint: str | None = _GENERIC_RETRY_HINT
    """A line for the prompt. The hints were tuned on models. None if a rule writes the line."""
    hint_requires_declared_step: bool = False
    """Whether the hint can contradict a free-text instruction, which gets the generic hint."""
    masks_spans_on_retry: bool = False
    """Whether the protected spans are replaced by markers in the next prompt."""
    masks_keep_terms_on_retry: bool = False
    """Whether the request's `keep` terms are replaced by markers too."""

    def create_finding(
        self,
        pair: AlignedPair,
        reason: str = "",
        *,
        permitted_by: Permissions | None = None,
        is_certain: bool = True,
        repair: Sequence[Edit] = (),
        added_texts: Sequence[str] = (),
        is_plausible_in_rewording: bool = False,
    ) -> Finding:
        """Return a finding in `pair`. `reason` and `permitted_by` default to the check's fields.

        The other parameters set the `Finding` fields of the same names.
        """
        return Finding(
            self,
            pair,
            reason or self.message,
            self.permitted_by if permitted_by is None else permitted_by,
            is_certain,
            repair,
            added_texts,
            is_plausible_in_rewording,
        )

    def get_retry_hint(self, *, is_step_declared: bool) -> str | None:
        """Return the line for a retry's prompt.

        `is_step_declared` is whether the step's fields state what it may change and remove.

        Returns None if a rule writes the line instead.
        """
        if self.hint_requires_declared_step and not is_step_declared:
            return _GENERIC_RETRY_HINT
        return self.retry_hint


@dataclass(frozen=True, slots=True)
class Finding:
    """A difference between a source and its edit. The public `redraft.Finding` is for plugins."""

    check: Check
    pair: AlignedPair
    """The sentences, or the paragraph, that have the difference."""
    reason: str
    """What is wrong, written for the user."""
    permitted_by: Permissions = ()
    """A step that has any one of these permissions may make the change."""
    is_certain: bool = True
    """False if a correct edit can have this difference too."""
    repair: Sequence[Edit] = ()
    """Edits of the reply that revert the difference. Empty if that cannot be done safely."""
    added_texts: Sequence[str] = ()
    """The words or spans that the edit introduced."""
    is_plausible_in_rewording: bool = False
    """Whether a faithful rewording can have it. Then it is certain only in a correction."""
    is_tolerated: bool = False
    """Whether a rule may have required the change. Then it is accepted, with a doubt."""

    @property
    def permitted_reason(self) -> str:
        """The reason of the doubt if only the instruction classifier permits this, or ""."""
        keeps_reason = self.check.keeps_reason_if_permitted
        return self.reason if keeps_reason and keeps_reason(self) else self.check.permitted_message


def quote_texts(*texts: str) -> str:
    """Return the first few `texts` for a message: quoted, on one line, and truncated."""
    quotations = []
    for text in map(collapse_whitespace, texts[:_MAX_QUOTED_TEXTS]):
        ellipsis = "…" if len(text) > _MAX_QUOTATION_CHARS else ""
        quotations.append(f"“{text[:_MAX_QUOTATION_CHARS]}{ellipsis}”")
    return ", ".join(quotations)


def describe_change(removed_texts: Sequence[str], added_texts: Sequence[str]) -> str:
    """Return the reason for a replacement, a removal or an addition of text."""
    if removed_texts and added_texts:
        return f"the model changed {quote_texts(*removed_texts)} to {quote_texts(*added_texts)}"
    if removed_texts:
        return f"the model left out {quote_texts(*removed_texts)}"
    return f"the model added {quote_texts(*added_texts)}"


def get_change_permissions(check: Check, *, is_removed: bool, is_added: bool) -> Permissions:
    """Return the permissions that allow a replacement, a removal or an addition under `check`.

    Removing such content is also allowed by "details", and adding it by "invented".
    """
    if is_removed and is_added:
        return check.permitted_by
    return ("details" if is_removed else "invented", *check.permitted_by)
