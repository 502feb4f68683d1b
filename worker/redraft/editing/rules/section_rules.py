"""The rules of a step as they apply to each section: its prompt lines, and checks of its reply.

A step is one editing instruction, and a section is the part of a document that it sends to the
model in one prompt. A term rule is the rule for banned words or for the glossary. A `RuleViolation`
is about a whole text, and a `Finding` about a pair of source (`old`) and edited (`new`) sentences.
A permission is a kind of change that a step may make. A doubt is a warning to the user about an
edit that is kept. An entry is one text of a structured file, such as a catalog's message.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.checks.base import Finding
from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.editing.rules.limits import LengthLimit, get_length_limits
from redraft.editing.rules.rule_set import RuleSet, load_dictionary_in_thread
from redraft.editing.rules.terms import BannedWordsRule, GlossaryRule, TermFinding, TermRule
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.sections.section import Section
from redraft.editing.steps.permissions import Permissions
from redraft.formats.markup.document import Document
from redraft.protocol.checks import LIMIT_CHECKS, TERM_CHECKS
from redraft.protocol.formats import Format
from redraft.text.words import collapse_whitespace, remove_overlapping_edits

_RETRY_LIMIT_FACTOR = 0.8
"""A model that exceeded a limit is likely to do so again, so its retry gets a lower limit."""
_MAX_PROMPT_VIOLATIONS = 10
_MAX_PROMPT_REASON_CHARS = 400
_PLUGIN_CHECK_PERMISSIONS: Permissions = ("dropped", "details", "invented", "reworded")
"""What a plugin's check requires is known only from its reason, so any of these may be needed."""


@dataclass(frozen=True)
class SectionRules:
    """The rules for one attempt at a section. It is falsy if there are none."""

    term_rules: Sequence[tuple[TermRule, bool]] = ()
    """Each rule, and whether a violation causes a retry. If not, it is left to a review."""
    limit_fractions: Sequence[tuple[LengthLimit, float]] = ()
    """Each limit, and the fraction of its length that a section may keep."""
    plugin_hints: Sequence[str] = ()
    tolerated_permissions: Permissions = ()
    """Changes that a rule may require. If the step does not permit one, it is only a doubt."""
    violations: Sequence[RuleViolation] = ()
    """The violations by the whole text for which the section is being edited again."""
    is_batch: bool = False
    """Whether the section contains several entries. Then the limits apply to each entry."""

    def __bool__(self) -> bool:
        return bool(self.term_rules or self.limit_fractions or self.plugin_hints or self.violations)

    @property
    def has_plugin_violation(self) -> bool:
        built_in_checks = (*TERM_CHECKS, *LIMIT_CHECKS)
        return any(violation.check not in built_in_checks for violation in self.violations)

    def tighten_limits(self, violations: Sequence[RuleViolation]) -> SectionRules:
        """Return these rules with a lower fraction for each limit that `violations` exceeded."""
        failed_checks = {violation.check for violation in violations}
        limit_fractions = [
            (limit, fraction * _RETRY_LIMIT_FACTOR if limit.check in failed_checks else fraction)
            for limit, fraction in self.limit_fractions
        ]
        return replace(self, limit_fractions=limit_fractions)

    def with_violations(self, violations: Sequence[RuleViolation]) -> SectionRules:
        """Return the rules for an attempt that must correct `violations`.

        If one is from a plugin's check, the attempt may also remove, add and reword text.
        """
        rules = replace(self, violations=violations)
        if rules.has_plugin_violation:
            return replace(rules, tolerated_permissions=_PLUGIN_CHECK_PERMISSIONS)
        return rules

    async def with_target_language(self, language: str) -> SectionRules:
        """Return the rules for an edit that is translated into `language`.

        It loads that language's dictionary, so that the glossary matches inflected target terms.
        """
        term_rules = []
        for rule, is_enforced in self.term_rules:
            if isinstance(rule, GlossaryRule):
                rule = replace(rule, target_dictionary=await load_dictionary_in_thread(language))
            term_rules.append((rule, is_enforced))
        return replace(self, term_rules=term_rules)

    def assign_violations(
        self, texts: Sequence[str], format: Format, violations: Sequence[RuleViolation]
    ) -> list[list[RuleViolation]]:
        """Return, for each of the sections' `texts`, the `violations` that it contributes to.

        A violation of a limit or of a plugin's check whose words no text has is assigned to all.
        """
        term_reasons = {
            violation.reason for violation in violations if violation.check in TERM_CHECKS
        }
        term_rules = self.term_rules if term_reasons else ()
        violations_by_text = [
            [
                violation
                for rule, _ in term_rules
                for violation in rule.find_violations(ParsedText(text, format).tokenized)
                if violation.reason in term_reasons
            ]
            for text in texts
        ]
        normalized_texts = [collapse_whitespace(text) for text in texts]
        for violation in violations:
            if violation.check in TERM_CHECKS:
                continue
            words = collapse_whitespace(violation.text)
            indexes = [index for index, text in enumerate(normalized_texts) if words in text]
            for index in indexes or range(len(texts)):
                violations_by_text[index].append(violation)
        return violations_by_text

    def has_term_conflict(self, source: ParsedText, reply: str) -> bool:
        """Return whether `reply` violates a term rule, or has other matched terms than `source`.

        The matched terms are the banned words and the glossary's source terms, in order and as
        spelled.
        """
        if not self.term_rules:
            return False
        old_text, new_text = source.tokenized, ParsedText(reply, source.format).tokenized
        for rule, _ in self.term_rules:
            old_terms = [match.tokens for match in rule.find_matches(old_text)]
            new_terms = [match.tokens for match in rule.find_matches(new_text)]
            if old_terms != new_terms or (new_terms and any(rule.find_violations(new_text))):
                return True
        return False

    def check_terms(self, comparison: Comparison) -> Iterator[Finding]:
        """Yield the `banned` and `glossary` findings of an edit."""
        for rule, is_enforced in self.term_rules:
            yield from rule.check_edit(comparison, is_enforced=is_enforced)

    def is_tolerated(self, finding: Finding) -> bool:
        """Return whether a rule may have required the change that `finding` reports."""
        if any(permission in self.tolerated_permissions for permission in finding.permitted_by):
            return True
        # Deleting a sentence that has a banned word can be better than rewording it.
        is_deletion = "dropped" in finding.permitted_by and not finding.pair.new
        return is_deletion and any(
            isinstance(rule, BannedWordsRule) and rule.has_match_in(finding.pair.old)
            for rule, _ in self.term_rules
        )

    def apply_term_rules(self, source: ParsedText, edit: ParsedText) -> ParsedText | None:
        """Return `source` with banned words deleted and glossary terms replaced, if it has any.

        The result need not be grammatical. It is a baseline that shows which differences between
        `source` and `edit` the rules explain.

        Returns None if there is nothing to delete or replace. `edit` supplies the inflected forms
        of the target terms.
        """
        edits = [
            term_edit
            for rule, _ in self.term_rules
            for term_edit in rule.build_compliance_edits(source.tokenized, edit.tokenized)
        ]
        # If a word is both banned and a source term, its replacement takes precedence.
        edits.sort(key=lambda term_edit: (term_edit[0], not term_edit[2]))
        return source.apply_edits(remove_overlapping_edits(edits)) if edits else None

    def measure_excess(self, section: Section, edited_text: str) -> float:
        """Return by how much `edited_text` exceeds the section's part of the limits, in total.

        It adds the excess characters and the excess words, and is 0 if every limit is met.
        """
        format = section.document.format
        excess = 0.0
        for limit, fraction in self.limit_fractions:
            allowed_length = fraction * limit.measure_text(section.text, format)
            excess += max(0, limit.measure_text(edited_text, format) - allowed_length)
        return excess

    def build_prompt_lines(
        self, section: Section, earlier_findings: Sequence[Finding]
    ) -> tuple[list[str], list[str]]:
        """Return the lines that go before the prompt's instruction, and the lines after it.

        `earlier_findings` are the reasons why earlier edits of `section` were rejected.
        """
        violations = [
            *self.violations,
            *(
                finding.violation
                for finding in earlier_findings
                if isinstance(finding, TermFinding)
            ),
        ]
        lines_before: list[str] = []
        lines_after = [f"Mind this rule: {hint}" for hint in self.plugin_hints]
        for rule, _ in self.term_rules:
            # Small models follow a glossary more often if the instruction comes after it.
            lines = lines_before if isinstance(rule, GlossaryRule) else lines_after
            lines += rule.build_prompt_lines(section.parsed_text.tokenized, violations)
        lines_after += map(_format_violation_line, violations[-_MAX_PROMPT_VIOLATIONS:])
        for limit, fraction in self.limit_fractions:
            if self.is_batch:
                # In a batch, only a step that must shorten its entries tolerates any change.
                is_shortening = bool(self.tolerated_permissions)
                line = limit.build_batch_prompt_line(section.text, is_shortening=is_shortening)
            else:
                line = limit.build_prompt_line(section.text, fraction, section.document.format)
            lines_after.append(line)
        return lines_before, list(dict.fromkeys(lines_after))


async def build_section_rules(
    rule_sets: Sequence[RuleSet],
    document: Document,
    sections: Sequence[Section],
    *,
    is_shortening: bool,
) -> SectionRules:
    """Return the rules for the first attempt at each of the `sections` of `document`.

    `is_shortening` is whether the step has to cut text in order to meet a limit.
    """
    term_rules = [
        (rule, rule_set.enforcement != "prompt")
        for rule_set in rule_sets
        for rule in await rule_set.get_term_rules(document)
    ]
    limits = [limit for rule_set in rule_sets for limit in get_length_limits(rule_set.rules)]

    def compute_limit_fractions() -> list[tuple[LengthLimit, float]]:
        passages = [section.text for section in sections]
        return [(limit, limit.compute_allowed_fraction(document, passages)) for limit in limits]

    return SectionRules(
        term_rules=term_rules,
        limit_fractions=await run_cpu_bound(len(document.source), compute_limit_fractions),
        plugin_hints=[hint for rule_set in rule_sets for hint in rule_set.plugin_hints],
        tolerated_permissions=("dropped", "details") if is_shortening else (),
    )


def _format_violation_line(violation: RuleViolation) -> str:
    prefix = "Too long so far" if violation.check in LIMIT_CHECKS else "Mind this rule"
    return f"{prefix}: {collapse_whitespace(violation.reason)[:_MAX_PROMPT_REASON_CHARS]}"
