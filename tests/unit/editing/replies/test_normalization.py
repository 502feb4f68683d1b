"""What is normalized in a reply before it is checked."""

from tests.support.editing import FunctionModel, run_step


async def test_repeated_blank_lines_are_collapsed_without_a_classifier_call():
    text = "The cat sat.\n\nThe dog ran."
    model = FunctionModel(text.replace("\n\n", "\n\n\n"))

    assert (await run_step(text, model, "tidy it")).text == text
    assert not model.questions


async def test_blank_lines_in_code_reach_the_checks():
    text = "Intro.\n\n```\nimport a\n\nrun()\n```"
    reply = text.replace("\n\nrun", "\n\n\nmain")

    assert (await run_step(text, reply, "apply PEP 8", "code")).text == reply
    assert (await run_step(text, reply, "tidy it", "whole")).text == text
