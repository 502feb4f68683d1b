"""Deciding which step of a job enforces the request's rules, and how strictly.

A job applies its steps in order, and then an optional refine stage, which reviews and revises the
result. A step with `use` runs a plugin and calls no model. The enforcement "prompt" only states the
rules in the prompt, "retry" also retries after a violation, and "fail" also fails the step if a
violation remains. A glossary maps source terms to the target terms that must replace them.
"""

from dataclasses import replace

from redraft.cpu.scheduler import run_cpu_bound
from redraft.editing.editor import Editor
from redraft.editing.rules.rule_set import Enforcement, RuleSet
from redraft.editing.steps.plugin_runner import PluginRunner
from redraft.editing.steps.presets import get_step_spec
from redraft.formats.markup.document import Document
from redraft.formats.markup.visible_text import build_term_search_text
from redraft.protocol.requests import EditRequest, Step
from redraft.text.language import detect_language


class RuleSchedule:
    """Assigns a request's rules to its steps, which are numbered from 1.

    The rules are about the final result, so they go to the last step that calls a model. The
    exception is a glossary in a job with an earlier translation, after which the source terms are
    gone. The translating step applies it, and later steps must keep its target terms.
    """

    def __init__(self, request: EditRequest, editor: Editor, plugins: PluginRunner) -> None:
        self.plugins = plugins
        self._request = request
        self._editor = editor
        self._steps, self._refine_stage = request.get_stages()
        self._request_rule_set = request.rules and RuleSet(
            request.rules, request.text, plugins, request.keep
        )
        self._model_step_numbers = [
            number for number, step in enumerate(self._steps, start=1) if not step.use
        ]
        self._translated_glossary: dict[str, str] | None = None

    async def get_step_rule_sets(self, step_number: int, step: Step, text: str) -> list[RuleSet]:
        """Return the step's own rules and its part of the request's. `text` is the step's input."""
        rule_sets = []
        if step.rules:
            rule_sets.append(RuleSet(step.rules, text, self.plugins, self._request.keep))
        if not self._request_rule_set:
            return rule_sets
        rule_set = await self._adapt_to_translation(self._request_rule_set, step_number - 1, text)
        translation_number = await self._find_translation_step()
        if translation_number and step_number >= translation_number and not step.use:
            rule_sets.append(rule_set.with_only_glossary())
            rule_set = rule_set.without_glossary()
        if enforcement := self._get_enforcement(step_number):
            rule_sets.append(replace(rule_set, enforcement=enforcement))
        return rule_sets

    async def get_result_rule_set(self, text: str) -> RuleSet | None:
        """Return the request's rules for refining `text`, which is the output of the last step.

        Returns None if the request has no rules.
        """
        if not self._request_rule_set:
            return None
        return await self._adapt_to_translation(self._request_rule_set, len(self._steps), text)

    def _get_enforcement(self, step_number: int) -> Enforcement | None:
        """Return how this step enforces the request's rules, or None if it does not get them."""
        if step_number == len(self._steps) and not self._refine_stage:
            return "fail"
        if step_number not in self._model_step_numbers[-1:]:
            return None
        return "prompt" if self._refine_stage else "retry"

    async def _find_translation_step(self) -> int | None:
        """Return the number of the last step that translates, if the request has a glossary.

        Returns None otherwise, or if no step translates. It may call a model to classify a
        free-text instruction.
        """
        if not (self._request_rule_set and self._request_rule_set.has_glossary):
            return None
        policies = [
            (number, self._editor.create_policy(get_step_spec(self._steps[number - 1])))
            for number in reversed(self._model_step_numbers)
        ]
        # A declared translation takes precedence over the classification of a free-text step.
        policies.sort(key=lambda item: not item[1].is_declared_translation)
        for number, policy in policies:
            if await policy.is_translation():
                return number
        return None

    async def _adapt_to_translation(
        self, rule_set: RuleSet, completed_step_count: int, text: str
    ) -> RuleSet:
        """Return `rule_set` for `text`. If that is translated, it must keep the target terms.

        `text` is the output of the first `completed_step_count` steps. If they translated it, the
        result's glossary maps to itself the target of each term that the request's text has.
        """
        translation_number = await self._find_translation_step()
        if not translation_number or completed_step_count < translation_number:
            return rule_set
        source = await self._editor.parse_prose(self._request.text)
        output = await self._editor.parse_prose(text)
        source_language = detect_language(source.prose, best_effort=True)
        is_same_language = source_language == detect_language(output.prose, best_effort=True)
        translation_spec = get_step_spec(self._steps[translation_number - 1])
        if is_same_language and not translation_spec.target_language:
            return rule_set
        if self._translated_glossary is None:
            self._translated_glossary = await _build_translated_glossary(rule_set, source)
        return rule_set.with_translated_glossary(self._translated_glossary)


async def _build_translated_glossary(rule_set: RuleSet, source: Document) -> dict[str, str]:
    """Return a glossary that maps the target of each term in `source` to itself."""
    term_rules = await rule_set.with_only_glossary().get_term_rules(source)

    def find_target_terms() -> list[str]:
        return [
            rule_set.rules.glossary[match.term]
            for rule in term_rules
            for match in rule.find_matches(build_term_search_text(source.source, source.spans))
        ]

    return {term: term for term in await run_cpu_bound(len(source.source), find_target_terms)}
