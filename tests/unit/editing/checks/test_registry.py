"""The collection of check records, and the order in which their finders run."""

from itertools import takewhile

from redraft.editing.checks.numbers import NUMBERS
from redraft.editing.checks.registry import CHECKS, run_comparison_checks, run_output_checks
from redraft.editing.checks.remark import REMARK
from redraft.editing.replies.comparison import Comparison, ParsedText
from redraft.protocol.checks import CheckName


def compare_texts(source, edit, **options):
    return Comparison(ParsedText(source, "markdown"), ParsedText(edit, "markdown"), **options)


def test_every_check_of_an_edit_has_record():
    edit_check_names = takewhile(lambda name: name != CheckName.BANNED, CheckName)

    assert {check.name for check in CHECKS} == set(edit_check_names)


def test_findings_follow_order_of_check_names_and_shared_finder_runs_once():
    comparison = compare_texts(
        "Ask Ms Berg to run `make` on all 30 of the servers today.",
        "Ask Ms Novak to run `build` on all 40 of the servers today.",
    )
    findings = run_comparison_checks(comparison)

    assert [finding.check.name for finding in findings] == ["code", "numbers", "names"]


def test_output_check_runs_only_under_its_option():
    text = "Write to ida@example.com today."

    assert run_output_checks(compare_texts(text, text)) == []
    (finding,) = run_output_checks(compare_texts(text, text, is_redaction=True))
    assert finding.check.name == CheckName.CONTACTS


def test_hint_that_can_contradict_free_text_requires_declared_step():
    assert NUMBERS.get_retry_hint(is_step_declared=True) == "Keep every number and unit as it is."
    assert NUMBERS.get_retry_hint(is_step_declared=False) == "Change only what the edit asks for."
    assert REMARK.get_retry_hint(is_step_declared=False) == "Add no comment."
