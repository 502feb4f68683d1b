"""Decides everything that depends on what a step is allowed to change.

This is the only module that reads a step's permissions. A permission is either declared, by a
preset or by the step's fields, or classified, by asking the model about the instruction. Properties
use only what is already known. Coroutines may call the classifier.

A step is one editing instruction, and a permission is a kind of change, such as "numbers". "Known"
means declared or already classified. A finding is a change that a check reports in an edit, and
`permitted_by` lists the permissions that allow it. A doubt is a warning about an accepted edit. A
span is a range that is not prose, such as code.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from redraft.cpu.scheduler import wait_for_time_slice
from redraft.editing.checks.base import Finding, describe_change
from redraft.editing.steps.instruction_classifier import InstructionClassifier
from redraft.editing.steps.permissions import MARKUP_PERMISSIONS, Permission, Permissions
from redraft.editing.steps.presets import get_step_spec
from redraft.editing.steps.step_spec import StepSpec
from redraft.formats.markup.spans import Span
from redraft.model import estimate_tokens
from redraft.protocol.requests import Step
from redraft.text.language import detect_language, find_mentioned_languages, resolve_language_code

_WHITESPACE_PERMISSIONS: Permissions = ("layout", "code", "maths", "front_matter", "details")
"""With any of these permissions, the whitespace of a reply is taken to be intended."""
_WORDLESS_SEGMENT_PERMISSIONS: Permissions = ("numbers", "mail")
_ADDED_CONTENT_TOKENS = 400
_MAX_SUMMARY_TOKENS = 2000


class PolicyDecision(NamedTuple):
    """The findings that a step does not simply permit."""

    rejected: list[Finding]
    doubts: list[Finding]
    """Findings that only the classifier or a rule allows. The user is notified of them."""


class StepPolicy:
    """What the step with this `spec` may change, and what follows from that for each stage."""

    def __init__(self, spec: StepSpec, classifier: InstructionClassifier) -> None:
        self.spec = spec
        self._classifier = classifier
        self._declared_permissions = spec.declared_permissions
        self._classified_instruction = spec.revision_goal or spec.instruction

    # What is sent to the model.

    @property
    def is_scope_declared(self) -> bool:
        """Whether the step or its preset sets `scope`."""
        return "whole" in self._declared_permissions

    @property
    def is_known_whole_text(self) -> bool:
        """Whether the step is already known to need the whole text in one call."""
        return self._is_granted("whole")

    async def requires_whole_text(self) -> bool:
        return await self._resolve_permission("whole")

    async def requires_markup(self, span_kinds: Collection[Permission]) -> bool:
        """Return whether the model must see the markup of a text that has these `span_kinds`.

        It must if the step may change one of those kinds, or declares any markup permission.
        """
        answers = [
            await self._resolve_permission(kind)
            for kind in sorted(span_kinds)
            if kind in MARKUP_PERMISSIONS
        ]
        return any(answers) or any(map(self._declared_permissions.get, MARKUP_PERMISSIONS))

    async def requires_wordless_segments(self, content_kinds: Collection[Permission]) -> bool:
        """Return whether a segment that has only a number or an address may need editing."""
        if self.spec.is_redaction:
            return True
        answers = [
            await self._resolve_permission(kind)
            for kind in _WORDLESS_SEGMENT_PERMISSIONS
            if kind in content_kinds
        ]
        return any(answers)

    async def resolve_batching_permissions(self) -> None:
        """Classify what determines how entries are batched, before the first batch is built.

        A summary must not treat several entries as one text, and a translation needs them numbered.
        """
        await self._resolve_permission("whole")
        await self._resolve_permission("language")

    @property
    def needs_preceding_section(self) -> bool:
        """Whether a prompt quotes the end of the previous section, to keep the style consistent."""
        return not self.is_correction and self.may_quote_source

    @property
    def may_quote_source(self) -> bool:
        """Whether source text may appear outside the passage, as context or in an error message."""
        return not self.spec.is_redaction

    @property
    def expects_few_changes(self) -> bool:
        """Whether most sentences stay the same, so that a shorter prompt and reply suffice."""
        return self.spec.is_proofreading

    @property
    def is_known_to_keep_facts(self) -> bool:
        """Whether a hint such as "Keep every name" cannot contradict the instruction."""
        fields = self.spec.declared_fields
        return "wording" in fields and "length" in fields and not self.spec.is_redaction

    def may_change_spans(self, kind: Permission) -> bool:
        """Return whether the step is known to change protected spans of this `kind`."""
        return self._is_granted(kind)

    def may_target_span(self, span: Span) -> bool:
        """Return whether the step might need to change `span`, so that a retry must not mask it.

        That is a link or address whose permission is not declared, or a tag with content, such as a
        link target, in a step that may change the layout.
        """
        if span.kind in ("mail", "links"):
            return span.kind not in self._declared_permissions
        return span.kind == "tags" and span.content is not None and self.may_change_layout

    def estimate_output_tokens(self, passage: str) -> int:
        """Estimate the tokens in the edit of `passage`, given the permissions known so far."""
        return self._estimate_output_tokens(passage, self._is_granted)

    def estimate_declared_output_tokens(self, passage: str) -> int:
        """Return an estimate that does not depend on which permissions are classified so far."""
        return self._estimate_output_tokens(passage, self._declared_permissions.get)

    # Translation.

    @property
    def is_declared_translation(self) -> bool:
        return self._declared_permissions.get("language", False)

    @property
    def is_known_translation(self) -> bool:
        return self._is_granted("language")

    async def is_translation(self) -> bool:
        return await self._resolve_permission("language")

    async def resolve_target_language(self, source_prose: str) -> str | None:
        """Return the code of the target language, "" if it is unknown, or None if there is none.

        None means that the step is not known to translate. For a free-text instruction, the target
        is the last language that it names other than that of `source_prose`, if the classifier
        confirms a translation.
        """
        if self.spec.target_language:
            return resolve_language_code(self.spec.target_language)
        if self._get_known_permission("language") is False or self.spec.revision_goal:
            return None
        languages = find_mentioned_languages(self.spec.instruction)
        source_language = detect_language(source_prose, best_effort=True) if languages else ""
        candidates = [language for language in languages if language != source_language]
        return candidates[-1] if candidates and await self.is_translation() else None

    # Length limits.

    @property
    def may_shorten_for_limits(self) -> bool:
        return not self.spec.forbids_shortening

    def with_shortening(self, *, requires_whole_text: bool) -> StepPolicy:
        """Return the policy of this step for a text that must be shortened to fit a limit.

        It may reword. With `requires_whole_text`, it sends the whole text in one call.
        """
        overrides: dict[Permission, bool] = {**self.spec.permission_overrides, "reworded": True}
        if requires_whole_text:
            overrides["whole"] = True
        spec = replace(self.spec, permission_overrides=overrides, is_proofreading=False)
        return StepPolicy(spec, self._classifier)

    # How a reply is normalized and checked.

    @property
    def is_correction(self) -> bool:
        """Whether the step must keep the wording, and only fixes errors."""
        return not self._declared_permissions["reworded"]

    @property
    def must_remove_personal_data(self) -> bool:
        return self.spec.is_redaction

    @property
    def may_change_layout(self) -> bool:
        return self._is_granted("layout")

    @property
    def may_change_syntax(self) -> bool:
        """Whether the reply's escapes and paragraph breaks are taken to be intended."""
        return self._is_granted("layout") or self._is_granted("tags")

    @property
    def may_change_whitespace(self) -> bool:
        return any(map(self._is_granted, _WHITESPACE_PERMISSIONS))

    @property
    def may_split_paragraphs(self) -> bool:
        return not (self.is_correction or self.spec.target_language)

    @property
    def may_remove_details(self) -> bool:
        """Whether facts and spans are known to be removable together with their sentences."""
        return self._is_granted("details")

    def is_known_to_permit(self, finding: Finding) -> bool:
        """Return whether a declared or already classified permission allows `finding`."""
        return any(map(self._is_granted, finding.permitted_by))

    async def decide_findings(self, findings: Iterable[Finding]) -> PolicyDecision:
        """Sort `findings` into rejected findings and doubts. Permitted findings are discarded.

        A finding that a declared permission allows is discarded. One that only the classifier or
        the instruction's own words allow becomes a doubt if its check defines one. One that a rule
        may have required (`is_tolerated`) is a doubt. The rest are rejected.
        """
        decision = PolicyDecision([], [])
        for finding in findings:
            await wait_for_time_slice()
            if any(map(self._declared_permissions.get, finding.permitted_by)):
                continue
            is_requested = self._is_requested_by_name(finding)
            if is_requested and finding.check.if_named_in_instruction == "permit":
                continue
            if is_requested or await self._resolve_any_permission(finding):
                if (reason := finding.permitted_reason) and not self._is_doubt_waived(finding):
                    reason += "; check that the instruction calls for this"
                    decision.doubts.append(replace(finding, reason=reason))
            elif finding.is_tolerated:
                decision.doubts.append(self._build_tolerated_finding(finding))
            else:
                decision.rejected.append(self._build_rejected_finding(finding))
        return decision

    async def requires_complete_edit(self) -> bool:
        """Return whether any unedited text makes the output wrong, or leaks data.

        That is so for a redaction, a known translation, and a step that replaces particular words.
        """
        if self.spec.revision_goal:  # The next review decides whether a revision is sufficient.
            return False
        if self.spec.is_redaction or self.is_known_translation:
            return True
        return await self._resolve_permission("replaces")

    def _get_known_permission(self, permission: Permission) -> bool | None:
        """Return the declared or classified value of `permission`, or None if it has neither."""
        if permission in self._declared_permissions:
            return self._declared_permissions[permission]
        return self._classifier.get_answer(self._classified_instruction, permission)

    def _is_granted(self, permission: Permission) -> bool:
        """Return whether `permission` is known to be granted, without calling the classifier."""
        return bool(self._get_known_permission(permission))

    async def _resolve_permission(self, permission: Permission) -> bool:
        """Return whether `permission` is granted, calling the classifier if that is unknown."""
        if (is_granted := self._get_known_permission(permission)) is not None:
            return is_granted
        return await self._classifier.fetch_answer(
            self._classified_instruction, permission, self.spec.model
        )

    async def _resolve_any_permission(self, finding: Finding) -> bool:
        """Return whether any permission allows `finding`, with the fewest classifier calls."""
        if self.is_known_to_permit(finding):
            return True
        for permission in finding.permitted_by:
            if await self._resolve_permission(permission):
                return True
        return False

    def _is_requested_by_name(self, finding: Finding) -> bool:
        """Return whether the instruction names the added words, as in "Replace May with June"."""
        return (
            finding.check.if_named_in_instruction is not None
            and any(
                permission not in self._declared_permissions for permission in finding.permitted_by
            )
            and bool(finding.added_texts)
            and all(map(self._is_word_in_instruction, finding.added_texts))
        )

    def _is_word_in_instruction(self, word: str) -> bool:
        text_before, matched_text, text_after = self._classified_instruction.partition(word.strip())
        return bool(matched_text) and not (text_before[-1:].isalnum() or text_after[:1].isalnum())

    def _is_doubt_waived(self, finding: Finding) -> bool:
        """Return whether a granted permission explains `finding`, so that it needs no doubt."""
        permission = finding.check.doubt_waived_by
        if permission is None or permission not in finding.permitted_by:
            return False
        return self._is_granted(permission)

    def _build_tolerated_finding(self, finding: Finding) -> Finding:
        """Return `finding` with the reason that it has as a change which a rule may require."""
        reason = finding.reason
        if not finding.pair.new and self.may_quote_source:
            reason = describe_change([finding.pair.old.text], [])
        return replace(finding, reason=f"{reason}, which a rule may have needed")

    def _build_rejected_finding(self, finding: Finding) -> Finding:
        """Return `finding` unchanged in a correction, and otherwise adjusted for a rewording.

        There it is uncertain if a faithful rewording can cause it, and it loses its repair unless
        its check can repair a rewording.
        """
        if self.is_correction:
            return finding
        return replace(
            finding,
            is_certain=finding.is_certain and not finding.is_plausible_in_rewording,
            repair=finding.repair if finding.check.can_repair_rewording else (),
        )

    def _estimate_output_tokens(
        self, passage: str, is_granted: Callable[[Permission], bool | None]
    ) -> int:
        """Estimate the tokens in the edit of `passage`. `is_granted` looks up a permission."""
        token_count = estimate_tokens(passage)
        if is_granted("invented") and not self.spec.revision_goal:
            return 2 * token_count + _ADDED_CONTENT_TOKENS
        if is_granted("language"):
            return 2 * token_count
        return min(token_count, _MAX_SUMMARY_TOKENS) if is_granted("summary") else token_count


def is_redaction_step(step: Step) -> bool:
    return get_step_spec(step).is_redaction


def is_complete_edit_declared(step: Step) -> bool:
    """Return whether `step` is a redaction or a translation, without calling the classifier."""
    spec = get_step_spec(step)
    return spec.is_redaction or spec.declared_permissions.get("language", False)
