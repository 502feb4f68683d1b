"""Decides whether unedited text or a rule violation fails the job, or only becomes a notice.

A notice is an item of the result's `unedited` list or of its `doubts`, which are warnings. With
`partial`, the request accepts unedited text and violations as notices. `label` prefixes the error.
`output.error_codes` has an item per segment (a paragraph, for example): why it could not be edited,
or None if it was.
"""

from collections.abc import Sequence

from redraft.editing.checks.base import quote_texts
from redraft.editing.output.notices import create_notice, get_excerpt
from redraft.editing.output.step_output import StepOutput
from redraft.editing.rules.rule_set import RuleSet
from redraft.editing.rules.violations import RuleViolation
from redraft.editing.steps.step_policy import StepPolicy
from redraft.protocol.checks import TERM_CHECKS, CheckName
from redraft.protocol.entries import NothingEditedMarker
from redraft.protocol.errors import CheckFailedError, ErrorCode
from redraft.protocol.results import Notice
from redraft.protocol.violations import build_check_failure


def select_failing_rule_sets(rule_sets: Sequence[RuleSet]) -> list[RuleSet]:
    """Return the `rule_sets` whose violations fail the step."""
    return [rule_set for rule_set in rule_sets if rule_set.enforcement == "fail"]


async def verify_step_output(
    output: StepOutput,
    policy: StepPolicy,
    rule_sets: Sequence[RuleSet],
    label: str,
    *,
    partial: bool,
) -> None:
    """Raise if the step edited nothing, left a required part unedited, or violates a rule.

    If a step edited nothing only because of banned or glossary terms, and no rule of its own can
    fail it, a later step or review still has the chance to fix those terms.

    With `partial`, only a step that edited nothing raises. Violations that do not raise are added
    to the notices of `output`. A translation, a redaction or a replacement must edit every part.
    """
    has_no_edit = all(output.error_codes)
    quotes_text = policy.may_quote_source  # What a redaction missed must not leak into its error.
    if output.error_codes and has_no_edit and not _has_term_notices(output):
        code = output.error_codes[0] or "check_failed"
        raise _build_error(
            label, output.unedited, code, quotes_text=quotes_text, suggests_partial=False
        )
    if output.unedited and not partial:
        fails_rules = has_no_edit and bool(select_failing_rule_sets(rule_sets))
        if fails_rules or await policy.requires_complete_edit():
            is_refused = output.unedited[0].check == CheckName.REFUSED
            code = "refused" if is_refused else "check_failed"
            raise _build_error(label, output.unedited, code, quotes_text=quotes_text)
    report_violations(output, label, partial=partial)


def defer_empty_edit(output: StepOutput, rule_sets: Sequence[RuleSet], *, partial: bool) -> None:
    """Modify `output`, which is one part of a file, so that having no edit does not fail it.

    If it would fail as a whole file, a marker is appended to its doubts, and the client decides
    from all the parts.
    """
    fails_on_terms = not partial and bool(select_failing_rule_sets(rule_sets))
    if all(output.error_codes) and (fails_on_terms or not _has_term_notices(output)):
        error_code = next(filter(None, output.error_codes), None)
        output.doubts.append(NothingEditedMarker(step=0, error_code=error_code).to_notice())
    output.error_codes.append(None)  # This success stands for the other parts of the file.


def report_violations(output: StepOutput, label: str, *, partial: bool) -> None:
    """Add `output.violations` to its notices. Without `partial`, a certain one raises instead.

    A certain violation goes to `unedited`, and an uncertain one to `doubts`. One whose reason and
    location are already in `unedited` is skipped.
    """
    if not partial:
        raise_for_violations(output.violations, label)
    reported_keys = {(notice.reason, notice.place) for notice in output.unedited}
    for violation in output.violations:
        if (violation.reason, violation.location) not in reported_keys:
            text = violation.text or get_excerpt(output.text)
            notices = output.unedited if violation.is_certain else output.doubts
            notices.append(_convert_violation(violation, text))


def raise_for_violations(violations: Sequence[RuleViolation], label: str) -> None:
    """Raise `CheckFailedError` if any of `violations` is certain."""
    notices = [
        _convert_violation(violation, "") for violation in violations if violation.is_certain
    ]
    if notices:
        raise _build_error(label, notices, "check_failed", quotes_text=False)


def _convert_violation(violation: RuleViolation, text: str) -> Notice:
    return create_notice(text, violation.check, violation.reason, violation.location)


def _has_term_notices(output: StepOutput) -> bool:
    """Return whether any text is unedited because of a banned word or a glossary term."""
    return any(notice.check in TERM_CHECKS for notice in output.unedited)


def _build_error(
    label: str,
    notices: Sequence[Notice],
    code: ErrorCode,
    *,
    quotes_text: bool,
    suggests_partial: bool = True,
) -> CheckFailedError:
    """Return an error that lists `notices`. With `quotes_text`, its message quotes the first.

    With `suggests_partial`, the message may suggest the request's `partial` option.
    """
    first_text = notices[0].text
    failure = build_check_failure(
        label,
        [(notice.check, notice.reason, notice.place) for notice in notices],
        quotation=quote_texts(first_text) if quotes_text and first_text else "",
        suggests_partial=suggests_partial,
        code=code,
    )
    return CheckFailedError(code, failure)
