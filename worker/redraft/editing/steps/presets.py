"""Defines the presets, and builds the `StepSpec` of a request's step or of a revision.

Instructions and examples were tuned on models, and instructions are hashed into the keys of stored
replies. Rewording one changes results and makes jobs in flight pay again.

A preset is a built-in step with a name, such as "proofread". A `StepSpec` has a step's prompt
wording and its declared fields, which state what the step may change.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from redraft.editing.steps.permissions import Permissions
from redraft.editing.steps.step_spec import Example, StepSpec
from redraft.formats.registry import MARKDOWN
from redraft.protocol.presets import REDACT_PRESET
from redraft.protocol.requests import Step
from redraft.text.language import build_sample_text, get_locale

_LANGUAGE_CODE = re.compile(r"[a-zA-Z]{2}(?:[-_]\w{2,4})*")
_PERSONAL_DATA_PERMISSIONS: Permissions = ("names", "mail", "phones")
_REWORDING_FIELDS = {
    "scope": "sections",
    "wording": "reworded",
    "length": "same",
    "language": "same",
    "markup": "same",
}
"""The declared fields of a step that may rephrase sentences and change nothing else."""


def _define_preset(
    instruction: str,
    passages_and_replies: Sequence[tuple[str, str]],
    length_ratio: float = 1,
    **field_overrides: str,
) -> StepSpec:
    """Return the spec of a preset. `field_overrides` replace values of `_REWORDING_FIELDS`.

    `passages_and_replies` are its few-shot examples, and `length_ratio` is its typical output
    length divided by the input length.
    """
    return StepSpec(
        instruction,
        tuple(Example(instruction, passage, reply) for passage, reply in passages_and_replies),
        length_ratio=length_ratio,
        declared_fields=_REWORDING_FIELDS | field_overrides,
    )


_PROOFREAD = _define_preset(
    # A longer instruction made a small model reword more. bench.examples measures each example:
    # on SmolLM2, omitting one example cost 1.7 to 4.7 points of GLEU.
    "fix grammar",
    [
        ("But we should not buy a lot of stuff just because it is cheap.",) * 2,
        ("tell me why is the sky blue?", "Tell me, why is the sky blue?"),
        (
            "Also my uncle work in same company since ten years and he do not has enough "
            "knowlege about the new machins.",
            "Also, my uncle has worked in the same company for ten years, and he does not have "
            "enough knowledge about the new machines.",
        ),
        (
            "Run `make init` , than _wait_ 30 second, {name}.",
            "Run `make init`, then _wait_ 30 seconds, {name}.",
        ),
    ],
    wording="same",
)
_SHORTEN = _define_preset(
    "Shorten it. Cut filler and repetition, and keep every fact.",
    [
        (
            "In order to be able to log in, it is absolutely necessary that you first run "
            "`login`. Is there anything at all that is still unclear?",
            "To log in, first run `login`. Is anything unclear?",
        )
    ],
    length_ratio=0.8,
    length="shorter",
)
_SIMPLIFY = _define_preset(
    "Rewrite it in plain words and short sentences, and keep every fact.",
    [
        (
            "Prior to commencing installation, ascertain whether {name} possesses 2 GB of "
            "capacity. Is further clarification required?",
            "Before you install, check that {name} has 2 GB of space. Do you need more help?",
        )
    ],
)
_FORMAL = _define_preset(
    "Rewrite it in a formal, professional tone. Add nothing.",
    [
        (
            # If the greeting contains the placeholder, small models copy it into every greeting.
            "hey, the 3 boxes for {shop} still aren't here. what's going on?",
            "The 3 boxes for {shop} have not yet arrived. Could you explain the delay?",
        )
    ],
    length_ratio=1.1,
)
_MARKDOWN = _define_preset(
    "Format it as Markdown, with headings, lists and code only where they fit. Keep the words.",
    [
        (
            "Setup\n\nYou need:\n• Python\n• Redis\n\nThen run make test. Any questions?",
            "# Setup\n\nYou need:\n\n- Python\n- Redis\n\nThen run `make test`. Any questions?",
        )
    ],
    markup="layout",
)
_REDACT = _define_preset(
    "Replace each person's name with [NAME], each email address with [EMAIL] and each phone "
    "number with [PHONE]. Change nothing else.",
    [
        (
            "Ida Novak (ida@example.org, 020 7946 0018) paid $40 on 2 June. Thank Ida.",
            "[NAME] ([EMAIL], [PHONE]) paid $40 on 2 June. Thank [NAME].",
        ),
        ("The shop opens at 9.",) * 2,
    ],
)
_PRESETS = {
    "proofread": replace(_PROOFREAD, is_proofreading=True),
    "shorten": _SHORTEN,
    "simplify": _SIMPLIFY,
    "formal": _FORMAL,
    "markdown": replace(_MARKDOWN, output_format=MARKDOWN.name),
    REDACT_PRESET: replace(
        _REDACT,
        permission_overrides=dict.fromkeys(_PERSONAL_DATA_PERMISSIONS, True),
        is_redaction=True,
    ),
}


def get_step_spec(step: Step) -> StepSpec:
    """Return the spec of `step`. The step's own fields override the fields of its preset."""
    if step.rules is not None:  # Rules are unhashable, and the spec does not depend on them.
        step = step.model_copy(update={"rules": None})
    return _build_step_spec(step)


@lru_cache(maxsize=256)
def _build_step_spec(step: Step) -> StepSpec:
    """Return the spec of the step's preset or free text, with the step's own fields applied."""
    preset = _find_preset(step.instruction)
    spec = preset or StepSpec(step.instruction)
    step_fields = step.model_dump(exclude={"instruction", "model"}, exclude_defaults=True)
    return replace(
        spec,
        model=step.model,
        is_preset=preset is not None,
        declared_fields={**spec.declared_fields, **step_fields},
        forbids_shortening=step.length in ("same", "longer"),
    )


def _find_preset(instruction: str) -> StepSpec | None:
    """Return the preset that `instruction` names, or None if it is free text."""
    name, colon, argument = instruction.partition(":")
    name, argument = name.strip().lower(), argument.strip()
    if name == "translate" and argument:
        return _build_translation_preset(argument)
    return None if colon else _PRESETS.get(name)


@lru_cache(maxsize=256)
def _build_translation_preset(language: str) -> StepSpec:
    """Return the spec of "translate:{language}". `language` is a name or a code."""
    # A small model does not understand a code such as "fr", so the instruction uses the name.
    is_code = _LANGUAGE_CODE.fullmatch(language)
    locale = get_locale(language.replace("_", "-")) if is_code else None
    instruction = f"Translate it into {(locale and locale.english_name) or language}."
    # The example must be in the target language, because a small model copies its language.
    # With no example, the model also translates the other lines of the prompt.
    passage, reply = build_sample_text("en"), build_sample_text(language)
    if reply == passage:
        passage = build_sample_text("es")
    return StepSpec(
        instruction,
        (Example(instruction, passage, reply),) if reply else (),
        target_language=language,
        declared_fields=_REWORDING_FIELDS | {"language": "any"},
    )


def build_revision_spec(feedback: str, criteria: str | None) -> StepSpec:
    """Return the spec of a revision that applies a review's `feedback`.

    Only `criteria` determines its permissions, because `feedback` is derived from the user's text.

    It may always add and remove sentences. Without `criteria`, it may otherwise only reword.
    """
    return StepSpec(
        f"The review says: {feedback} Revise it.",
        declared_fields={} if criteria else _REWORDING_FIELDS,
        # The next review assesses whatever the revision adds or removes.
        permission_overrides={"dropped": True, "invented": True},
        revision_goal=f"revise it until it meets these criteria: {criteria}",
    )


def build_rule_repair_spec(criteria: str | None) -> StepSpec:
    """Return the spec of a revision that only fixes violations of rules, such as banned words.

    Unlike other revisions, it may add or remove content only if `criteria` call for that, because a
    model may never review its output.
    """
    return replace(
        build_revision_spec("", criteria),
        instruction="Revise it so that it keeps the rules below.",
        permission_overrides={},
    )
