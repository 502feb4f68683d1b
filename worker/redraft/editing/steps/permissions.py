"""The kinds of change that a step can permit, and their mapping from a step's declared fields."""

from collections.abc import Mapping
from typing import Literal

Permission = Literal[
    "whole",  # The step needs the whole text in one call, and may reorder it.
    "reworded",  # Sentences may be rephrased, and not only corrected.
    "dropped",  # Sentences may be removed.
    "details",  # Facts and protected spans may be removed with their sentences.
    "summary",  # Even the terms in `keep` may be removed.
    "invented",  # Sentences may be added.
    "language",
    "numbers",
    "phones",
    "names",
    "meaning",
    "replaces",  # The purpose of the step is to remove particular words, as in a redaction.
    "layout",
    "tables",  # A table may be converted to something other than a table.
    "code",
    "links",
    "mail",
    "tags",
    "maths",
    "placeholders",
    "front_matter",
]

Permissions = tuple[Permission, ...]

MARKUP_PERMISSIONS: Permissions = (
    "layout",
    "code",
    "links",
    "tags",
    "maths",
    "placeholders",
    "front_matter",
)
FACT_PERMISSIONS: Permissions = ("numbers", "phones", "names", "meaning", "replaces")


def derive_permissions(fields: Mapping[str, str]) -> dict[Permission, bool]:
    """Return the permissions that a step's declared `fields` grant (True) or deny (False).

    A permission that is absent from the result is left to the instruction classifier.

    `fields` has the values of `scope`, `wording`, `length`, `language` and `markup` that are set.
    The classifier asks the model whether the step's instruction needs the permission.
    """
    permissions: dict[Permission, bool] = {"reworded": fields.get("wording") != "same"}
    if scope := fields.get("scope"):
        permissions["whole"] = scope == "document"
    if wording := fields.get("wording"):
        permissions |= dict.fromkeys(FACT_PERMISSIONS, wording == "any")
    if length := fields.get("length"):
        may_shorten = length in ("shorter", "any")
        permissions["dropped"] = may_shorten
        permissions["invented"] = length in ("longer", "any")
        if scope or not may_shorten:
            permissions["details"] = permissions["summary"] = may_shorten and scope == "document"
    if language := fields.get("language"):
        permissions["language"] = language == "any"
    if markup := fields.get("markup"):
        permissions |= {kind: markup in (kind, "any") for kind in MARKUP_PERMISSIONS}
        permissions["tables"] = markup in ("tags", "any")
        permissions["mail"] = permissions["links"]
    return permissions
