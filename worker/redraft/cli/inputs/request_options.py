"""Converts command-line options into the fields of a request."""

from pathlib import Path
from typing import Any

from redraft.protocol.errors import InvalidRequest
lazy from redraft.cli.inputs.glossary import read_glossary
lazy from redraft.cli.inputs.guide import read_guide
lazy from redraft.protocol.field_types import drop_none_values


def omit_none(**options: Any) -> dict[str, Any]:
    """Return the `options` that are not None, which is the value of an omitted option."""
    return drop_none_values(options)


def resolve_guide_and_rules(
    guide: str | None,
    glossary: Path | None,
    banned: list[str] | None,
    max_chars: list[str] | None,
    max_words: list[str] | None,
    **other_options: Any,
) -> dict[str, Any]:
    """Return `other_options`, plus the text of `guide`, and the rule options under `rules`.

    `guide` is a path or the text itself, and `glossary` is read from its file. The values of
    `guide` and `rules` are None if their options were omitted.
    """
    rules = omit_none(banned=banned)
    _add_length_limits(rules, "max_chars", max_chars or [])
    _add_length_limits(rules, "max_words", max_words or [])
    if glossary:
        rules["glossary"] = read_glossary(glossary)
    return other_options | {"guide": guide and read_guide(guide), "rules": rules or None}


def _add_length_limits(rules: dict[str, Any], rule_name: str, option_values: list[str]) -> None:
    """Store each of `option_values`, which is `N` or `FIELD=N`, in `rules` as `rule_name`."""
    for option_value in option_values:
        field, _, limit_text = option_value.rpartition("=")
        if not limit_text.strip().isdecimal():
            flag = f"--{rule_name.replace('_', '-')}"
            raise InvalidRequest(f"{flag}: {option_value!r} must have the form N or FIELD=N")
        if field:
            rules.setdefault("fields", {}).setdefault(field, {})[rule_name] = int(limit_text)
        else:
            rules[rule_name] = int(limit_text)


def build_edit_request(
    steps: list[str] | None,
    refine: bool,
    criteria: str | None,
    max_revisions: int | None,
    review_model: str | None,
    **fields: Any,
) -> dict[str, Any]:
    """Return a request without `text`, with the `fields` that are not None.

    Refining (review and revise until approved) is enabled by `refine`, `criteria`, `max_revisions`
    or `review_model`. `kind` is "fold" (apply steps in order) with `steps`, else "refine" if
    refining, else "fold" with a pipeline. Otherwise `kind` is absent: no edit was requested.
    """
    request = omit_none(**fields)
    refine_fields = omit_none(criteria=criteria, max_depth=max_revisions)
    is_refining = refine or bool(refine_fields) or bool(review_model)
    if steps:
        request |= {"kind": "fold", "steps": steps}
        if is_refining:
            request["refine"] = refine_fields | omit_none(model=review_model)
    elif is_refining:
        request |= {"kind": "refine", **refine_fields, **omit_none(review_model=review_model)}
    elif "pipeline" in request:
        request["kind"] = "fold"
    return request
