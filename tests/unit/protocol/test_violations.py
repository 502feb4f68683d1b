"""The message of a failed check can be formatted again for another location."""

import pytest

from redraft.protocol.results import Failure
from redraft.protocol.violations import build_check_failure, replace_violations


def build_failure(location):
    """Return a failure at `location`, with a quotation that a string replacement would corrupt."""
    violations = [("numbers", "a number changed", location), ("names", "a name changed", None)]
    return build_check_failure("step 2", violations, quotation="“We open, at 00.title”")


@pytest.mark.parametrize("location", ["row 7, title", None])
def test_replacing_violations_formats_the_message_for_the_new_location(location):
    stored_failure = Failure.model_validate_json(build_failure("00.title").model_dump_json())
    expected_failure = build_failure(location)

    failure = replace_violations(stored_failure, expected_failure.breaches)

    assert (failure.message, failure.breaches) == (
        expected_failure.message,
        expected_failure.breaches,
    )


def test_only_the_message_has_the_quotation():
    """A link hides `message`, but a server of an earlier release shows any unknown field."""
    failure = build_failure("00.title")

    assert "We open" in failure.message
    assert "We open" not in failure.model_dump_json(exclude={"message"})


def test_failure_without_a_location_has_no_message_parts():
    assert "message_parts" not in build_failure(None).model_dump()


def test_failure_stored_without_message_parts_keeps_its_message():
    violations = build_failure("row 7, title").breaches

    failure = replace_violations(Failure(code="check_failed", message="stored message"), violations)

    assert (failure.message, failure.breaches) == ("stored message", violations)
