"""Runs the CLI as a simulated newer version, with an additional request field and kind."""

from typing import Annotated

from redraft.cli import main
from redraft.protocol.field_declarations import Affects
from redraft.protocol.requests import REQUEST_CLASSES, FoldRequest


class FoldRequestWithAudience(FoldRequest):
    """A fold request with a field that the current version rejects."""

    audience: Annotated[str | None, Affects.OUTPUT] = None


if __name__ == "__main__":
    REQUEST_CLASSES.update(fold=FoldRequestWithAudience, polish=FoldRequestWithAudience)
    main()
