"""The specs that presets expand to."""

import pytest

from redraft.editing.steps.presets import get_step_spec
from redraft.protocol.requests import Step


@pytest.mark.parametrize(
    ("language", "expected_last_lines"),
    [("pl", ["3 dni temu"]), ("British English", ["3 days ago"]), ("pirate speak", [])],
)
def test_translation_example_is_in_the_target_language(language, expected_last_lines):
    examples = get_step_spec(Step(instruction=f"translate:{language}")).examples
    assert [
        reply.split("\n")[-1] for _, passage, reply in examples if passage != reply
    ] == expected_last_lines
