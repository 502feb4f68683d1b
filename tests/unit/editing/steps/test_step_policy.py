"""Which changes a step permits, and when the instruction classifier is called."""

import re

from tests.support.editing import FunctionModel, run_step
from tests.support.editing_samples import LETTER, REDACTED_LETTER
from tests.support.processes import REPOSITORY_ROOT


async def test_free_text_step_may_remove_an_address_and_the_doubt_does_not_quote_it():
    result = await run_step(LETTER, REDACTED_LETTER, "hide who it is", "email numbers names")

    assert result.text == REDACTED_LETTER
    assert result.doubts
    assert "example.org" not in str(result.doubts)


async def test_classifier_is_called_only_when_needed_and_never_sees_the_text():
    model = FunctionModel(lambda passage: passage.replace("Teh", "The"))
    await run_step("Teh zebra has 4 legs.", model, "fix grammar")
    assert not model.questions

    model = FunctionModel("The zebra has 8 legs.", "numbers")
    result = await run_step("Teh zebra has 4 legs.", model, "double it")
    assert ["zebra" in str(call.body) for call in model.questions] == [False]
    assert (result.text, result.doubts[0].check) == ("The zebra has 8 legs.", "numbers")


async def test_declared_step_needs_no_classifier_and_causes_no_doubt():
    fields = {"scope": "sections", "wording": "any", "length": "same", "language": "same"}
    model = FunctionModel(lambda passage: passage.replace("4", "8"))
    result = await run_step(
        "# Legs\n\nIt has 4.\n\n    code", model, {"instruction": "x", "markup": "same", **fields}
    )

    assert (result.text, result.doubts, model.questions) == (
        "# Legs\n\nIt has 8.\n\n    code",
        [],
        [],
    )


async def test_word_named_in_the_instruction_needs_no_classifier():
    model = FunctionModel("We open on Tuesday.")
    result = await run_step("We open on Monday.", model, "Replace Monday with Tuesday")

    assert (result.text, result.doubts, model.questions) == ("We open on Tuesday.", [], [])


async def test_identifier_named_in_the_instruction_is_changed_with_a_doubt():
    result = await run_step(
        "Call get_user now.", FunctionModel("Call load_user now."), "use load_user"
    )

    assert result.text == "Call load_user now."
    assert [notice.check for notice in result.doubts] == ["syntax"]


async def test_clause_that_only_the_classifier_permits_is_a_doubt():
    reply = 'Please keep the exact passage as it is, including the "Notes on the script" section'
    result = await run_step(
        "Notes on the script", FunctionModel(reply, "adds"), "sound professional"
    )

    assert [notice.check for notice in result.doubts] == ["invented"]


def test_only_step_policy_reads_the_permissions_of_a_step():
    permission_attribute = re.compile(
        r"\.(declared_permissions|declared_fields|permission_overrides|forbids_shortening"
        r"|revision_goal|is_proofreading)\b|(spec|\))\.is_redaction\b"
    )
    source_paths = (REPOSITORY_ROOT / "worker/redraft").rglob("*.py")

    readers = {path.name for path in source_paths if permission_attribute.search(path.read_text())}

    # The other two modules define and construct `StepSpec`.
    assert readers == {"step_policy.py", "step_spec.py", "presets.py"}
