"""One `rules` object of a request or a step, prepared for checking the versions of one text.

The rules are length limits, banned words, a glossary and the checks of plugins. A term rule is the
rule for banned words or for the glossary, which maps source terms to the target terms that must
replace them. An entry is one text of a structured file, such as a catalog's message, and
`rules.fields` has further rules for the entries of named fields. `keep_terms` are strings that the
edit must preserve verbatim.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.replies.comparison import ParsedText
from redraft.editing.rules.limits import get_length_limits
from redraft.editing.rules.terms import BannedWordsRule, GlossaryRule, TermRule, get_glossary
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.formats.markup.document import Document
from redraft.formats.markup.visible_text import build_term_search_text
from redraft.protocol.formats import Format
from redraft.protocol.pipelines import merge_table
from redraft.protocol.rules import FieldRules, Rules
from redraft.text.glossary import Glossary
from redraft.text.inflection import LemmaDictionary, get_loaded_dictionary, load_dictionary
from redraft.text.language import detect_language

Enforcement = Literal["prompt", "retry", "fail"]
"""With "prompt", the rules are only stated in the prompt. With "retry", a violation also causes a
retry. With "fail", a violation that remains after the retries also fails the step."""

_CPU_CHARS_PER_TERM = 10
"""The cost of indexing one term, as a character count for `run_cpu_bound`."""


@dataclass(frozen=True)
class RuleSet:
    """`rules`, with everything that is needed to find their violations."""

    rules: Rules
    source: str
    """The text before the edit, which is passed to the checks of plugins."""
    plugins: PluginRunner
    keep_terms: Sequence[str]
    enforcement: Enforcement = "fail"
    shared_term_rules: Sequence[TermRule] | None = None
    """Built once for all entries of a file, because one entry is too short to detect a language."""
    _plugin_cache: dict[str, list[RuleViolation]] = field(default_factory=dict)
    """The results of the plugins' checks for the most recently checked text."""
    _exempt_terms: dict[Glossary, frozenset[str]] = field(default_factory=dict)

    @property
    def has_glossary(self) -> bool:
        return any(rules.glossary for rules in (self.rules, *self.rules.fields.values()))

    @property
    def plugin_hints(self) -> list[str]:
        return [hint for name in self.rules.checks if (hint := self.plugins.get_hint(name))]

    def with_translated_glossary(self, glossary: Mapping[str, str]) -> RuleSet:
        """Return the rules for a text that is already translated, with `glossary` as the main one.

        The glossary of each field then maps its target terms to themselves.
        """
        fields = {
            name: rules.model_copy(
                update={"glossary": {term: term for term in rules.glossary.values()}}
            )
            for name, rules in self.rules.fields.items()
        }
        return replace(
            self, rules=self.rules.model_copy(update={"glossary": glossary, "fields": fields})
        )

    def without_glossary(self) -> RuleSet:
        """Return a copy without the main glossary and the glossaries of fields."""
        fields = {
            name: rules.model_copy(update={"glossary": {}})
            for name, rules in self.rules.fields.items()
        }
        rules = self.rules.model_copy(update={"glossary": {}, "fields": fields})
        term_rules = self.shared_term_rules and [
            rule for rule in self.shared_term_rules if isinstance(rule, BannedWordsRule)
        ]
        return replace(self, rules=rules, shared_term_rules=term_rules)

    def with_only_glossary(self) -> RuleSet:
        """Return a copy whose only rules are the main glossary and the glossaries of fields."""
        fields = {
            name: FieldRules.model_construct(glossary=rules.glossary)
            for name, rules in self.rules.fields.items()
        }
        rules = Rules.model_construct(glossary=self.rules.glossary, fields=fields)
        return replace(self, rules=rules, _plugin_cache={})

    def with_source(self, source: str) -> RuleSet:
        """Return the rule set for one entry, whose text before the edit is `source`."""
        return replace(self, source=source, _plugin_cache={})

    async def resolve_field_rules(
        self, field_names: Sequence[str], source: str, language_sample: Document
    ) -> RuleSet:
        """Return the rule set for the entries that match `field_names`, with those fields' rules.

        `source` is the text of all these entries, and `language_sample` determines their language.

        Lists and glossaries are merged with the main ones. The lowest length limit of the fields
        replaces the main limit, even a lower one.
        """
        field_rules = [self.rules.fields[name] for name in field_names if name in self.rules.fields]
        merged_rules: dict[str, Any] = dict(self.rules) | {"fields": {}}
        for rules in field_rules:
            merged_rules = merge_table(
                "rules", merged_rules, {name: value for name, value in rules if value}
            )
        limits = [limit for rules in field_rules for limit in get_length_limits(rules)]
        for limit in sorted(limits, key=lambda limit: -limit.max_length):
            merged_rules[limit.check] = (
                limit.max_length
            )  # The lowest limit of the fields is set last.
        rules = Rules.model_construct(**merged_rules)
        rule_set = replace(self, rules=rules, source=source, _exempt_terms={})
        return replace(rule_set, shared_term_rules=await rule_set.get_term_rules(language_sample))

    async def get_term_rules(self, document: Document) -> list[TermRule]:
        """Return the rules for banned words and the glossary, in the language of `document`.

        If `shared_term_rules` is set, those are returned and `document` is ignored.
        """
        if self.shared_term_rules is not None:
            return list(self.shared_term_rules)
        term_rules: list[TermRule] = []
        if banned_words := self.rules.banned:
            build_rule = partial(BannedWordsRule.from_words, banned_words, self.keep_terms)
            char_count = _CPU_CHARS_PER_TERM * len(banned_words)
            term_rules.append(await run_cpu_bound(char_count, build_rule))
        if self.rules.glossary:
            term_rules.append(await self._build_glossary_rule(document))
        return term_rules

    async def _build_glossary_rule(self, document: Document) -> GlossaryRule:
        """Return the glossary's rule, with the inflections of the language of `document`.

        Its exempt terms are computed once for each glossary, and cached in `_exempt_terms`.
        """
        char_count = _CPU_CHARS_PER_TERM * len(self.rules.glossary)
        glossary = await run_cpu_bound(char_count, partial(get_glossary, self.rules.glossary))
        language = detect_language(document.prose, best_effort=True)
        rule = GlossaryRule(glossary, self.keep_terms, await load_dictionary_in_thread(language))
        if glossary.chained_terms and glossary not in self._exempt_terms:
            find_terms = partial(self._find_exempt_terms, rule, document.format)
            self._exempt_terms[glossary] = await run_cpu_bound(len(self.source), find_terms)
        return replace(rule, exempt_terms=self._exempt_terms.get(glossary, frozenset()))

    def _find_exempt_terms(self, rule: GlossaryRule, format: Format) -> frozenset[str]:
        """Return the chained terms that `source` needs as targets and does not itself contain.

        A chained term is the target of one glossary entry and the source term of another. The
        result is correct in the edit, and so must not be reported as unreplaced.
        """
        matches = rule.find_matches(ParsedText(self.source, format).tokenized)
        source_terms = {match.term for match in matches}
        target_terms = map(rule.glossary.target_terms.get, source_terms)
        return rule.glossary.chained_terms.intersection(target_terms) - source_terms

    async def find_violations(self, document: Document) -> list[RuleViolation]:
        """Return the violations by the whole `document`. Each term is reported once."""
        text, term_rules = document.source, await self.get_term_rules(document)

        def find_built_in_violations() -> list[RuleViolation]:
            violations = [
                violation
                for limit in get_length_limits(self.rules)
                for violation in limit.find_violations(document)
            ]
            if term_rules:
                tokenized_text = build_term_search_text(text, document.spans)
                violations += {
                    violation.reason: violation
                    for rule in term_rules
                    for violation in rule.find_violations(tokenized_text)
                }.values()
            return violations

        built_in_violations = await run_cpu_bound(len(text), find_built_in_violations)
        return [*built_in_violations, *await self._run_plugin_checks(text)]

    async def _run_plugin_checks(self, text: str) -> list[RuleViolation]:
        """Return what the plugins' checks find in `text`. The last result is cached."""
        if text not in self._plugin_cache:
            violations = []
            for name in dict.fromkeys(self.rules.checks):
                violations += await self.plugins.run_check(name, self.source, text)
            self._plugin_cache.clear()
            self._plugin_cache[text] = violations
        return self._plugin_cache[text]


async def find_all_violations(
    rule_sets: Sequence[RuleSet], document: Document
) -> list[RuleViolation]:
    return [
        violation
        for rule_set in rule_sets
        for violation in await rule_set.find_violations(document)
    ]


async def load_dictionary_in_thread(language: str) -> LemmaDictionary:
    """Return the dictionary of `language`, without blocking the event loop while it loads."""
    return get_loaded_dictionary(language) or await asyncio.to_thread(load_dictionary, language)
