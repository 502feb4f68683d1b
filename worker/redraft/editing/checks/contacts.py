"""The `contacts` check: the reply of a redaction still has an email address or a phone number.

A finding causes a retry. `editing/output/redaction.py` checks the step's whole output afterwards.
The hint in a failed job's message is in `protocol/violations.py`, because clients build it too.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding
from redraft.editing.replies.comparison import Comparison
from redraft.protocol.checks import CheckName
from redraft.redaction.removed import RemovedData
from redraft.redaction.scanner import CONTACT_REMAINS, PersonalDataScanner
from redraft.text.words import apply_edits

_EDITABLE_SPAN_KINDS = ("mail", "syntax", "layout")
"""The model may not change any other span, such as code, so a retry could not remove a contact."""


def find_remaining_contacts(comparison: Comparison) -> Iterator[Finding]:
    """In a redaction, report each pair whose edit has an email address or a phone number.

    A redaction is a step that removes personal data. A pair is some source sentences aligned with
    their edit (`new`). Only certain matches (severity "leak") count. The request's `keep` terms,
    and markup spans that the model may not edit, are ignored.
    """
    if not comparison.is_redaction:
        return
    scanner = PersonalDataScanner(RemovedData(), comparison.keep_terms)
    for pair in comparison.pairs:
        span_removals = (
            (span.start - pair.new.start, span.end - pair.new.start, "\n")
            for span in pair.new.spans
            if span.kind not in _EDITABLE_SPAN_KINDS
        )
        occurrences = scanner.scan(apply_edits(pair.new.text, span_removals))
        if any(occurrence.severity == "leak" for occurrence in occurrences):
            yield CONTACTS.create_finding(pair)


CONTACTS = Check(
    name=CheckName.CONTACTS,
    find=find_remaining_contacts,
    message=CONTACT_REMAINS,
    is_output_check=True,
    can_occur_in_source=True,
    retry_hint="Leave no email address and no phone number.",
)
