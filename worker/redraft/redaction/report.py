"""The report of personal data that remains, or may remain, in a redaction's final output."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_ITEMS = 100


class ReportItem(NamedTuple):
    """One occurrence of personal data, or of possible personal data, in the output."""

    text: str
    """The matched substring of the output, or "" if it was replaced or cannot be quoted."""
    reason: str
    location: str | None


@dataclass(slots=True)
class RedactionReport:
    """The personal data that remains in an output (`leaks`), or that may remain (`doubts`)."""

    leaks: list[ReportItem] = field(default_factory=list)
    """Confirmed personal data, which fails the job unless the request sets `partial`."""
    doubts: list[ReportItem] = field(default_factory=list)

    def add_item(self, severity: Literal["leak", "doubt"], item: ReportItem) -> None:
        """Append `item` to the list for `severity`, which is truncated after `MAX_ITEMS` items."""
        items = self.leaks if severity == "leak" else self.doubts
        if len(items) < MAX_ITEMS:
            items.append(item)
        elif len(items) == MAX_ITEMS:
            reason = f"the list is truncated to the first {MAX_ITEMS} occurrences"
            items.append(ReportItem("", reason, item.location))
