"""Pipelines: named sets of request fields, which an operator defines and a request selects.

A request's kind is `fold` (apply steps in order, then any refine stage), `refine` (review and
revise until approved) or `agent`. In an `Envelope`, `f` is the kind, and `k` has the fields.
"""

import hashlib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from redraft.protocol.envelope import Envelope
from redraft.protocol.errors import (
    InvalidRequest,
    build_unknown_name_error,
    format_validation_error,
)
from redraft.protocol.field_declarations import Trait
from redraft.protocol.field_types import drop_none_values
from redraft.protocol.formats import FORMATS_WITH_FIELDS
from redraft.protocol.requests import (
    REQUEST_CLASSES,
    SUBMISSION_OPTIONS,
    EditRequest,
    FoldRequest,
    RefineRequest,
    Request,
    select_request_fields,
)
from redraft.protocol.rules import Rules

_PER_JOB_FIELDS = (
    select_request_fields(Trait.PER_JOB) | (SUBMISSION_OPTIONS - {"kind"}) | {"pipeline"}
)
"""The keys that a pipeline cannot set."""
_TABLE_FIELDS = ("rules", "refine", "metadata")
"""The fields whose value in a request is merged into the pipeline's value, key by key."""
_FOLD_ONLY_FIELDS = FoldRequest.model_fields.keys() - RefineRequest.model_fields.keys()
_REFINE_ONLY_FIELDS = RefineRequest.model_fields.keys() - FoldRequest.model_fields.keys()
_STAGE_FIELDS = {"criteria": "criteria", "review_model": "model", "max_depth": "max_depth"}
"""The field of `RefineStage` that corresponds to each field of `RefineRequest`."""
_ADMISSION_FIELDS = "group model review_model tier dry_run retention deadline webhook".split()
"""The scalar fields that the Lua code for admitting a job reads."""


class Pipeline:
    """One version of a pipeline's fields. `version` is a digest of their JSON."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.json = to_json(fields)
        self.version = hashlib.blake2b(self.json, digest_size=8).hexdigest()
        self._fields = dict(fields)

    @classmethod
    def from_json(cls, json: str) -> Pipeline:
        return cls(from_json(json))

    @cached_property
    def admission_json(self) -> bytes:
        """The fields that determine scheduling and expiry. Redis parses this JSON per job.

        It includes `version`. Each step is reduced to its model, and `refine` to an empty object.
        """
        fields = {name: self._fields[name] for name in _ADMISSION_FIELDS if name in self._fields}
        if steps := self._fields.get("steps"):
            fields["steps"] = [
                {"model": isinstance(step, dict) and step.get("model")} for step in steps
            ]
        if "refine" in self._fields:
            fields["refine"] = {}
        return to_json(fields | {"version": self.version})

    def resolve_request(self, envelope: Envelope) -> Request:
        """Return the request in `envelope`, with the pipeline's fields as its defaults.

        A null field counts as absent, and `_TABLE_FIELDS` are merged instead of replaced. A refine
        request is returned as a `FoldRequest` with a refine stage. Raises InvalidRequest.
        """
        overrides, fields = drop_none_values(envelope.k), dict(self._parsed_fields)
        fields.pop("kind", None)
        is_agent = envelope.f == "agent"
        # Both sides become folds, so that a fold or refine request can use either kind of pipeline.
        if not is_agent and self._is_refine_pipeline(envelope.f):
            fields = _convert_refine_to_fold(fields)
        if envelope.f == "refine":
            overrides = _convert_refine_to_fold(overrides)
        if overrides.get("format") not in (None, *FORMATS_WITH_FIELDS):
            fields.pop("fields", None)
        for name, value in overrides.items():
            if name in _TABLE_FIELDS and isinstance(value, dict) and name in fields:
                fields[name] = merge_table(name, dict(fields[name]), drop_none_values(value))
            else:
                fields[name] = value
        if not (is_agent or fields.get("steps") or "refine" in fields):
            raise InvalidRequest(
                f"steps: must not be empty, because pipeline {overrides['pipeline']!r} defines "
                "neither steps nor refine"
            )
        kind = "agent" if is_agent else "fold"
        request = Envelope.model_construct(f=kind, k=fields).parse_request()
        if isinstance(request, EditRequest):
            request.check_fields()
        return request

    def _is_refine_pipeline(self, request_kind: str) -> bool:
        """Return whether the pipeline has the form of a refine request.

        Its fields take precedence over its `kind`, which defaults to `request_kind`.
        """
        if not _FOLD_ONLY_FIELDS.isdisjoint(self._fields):
            return False
        is_refine: bool = self._fields.get("kind", request_kind) == "refine"
        return is_refine or not _REFINE_ONLY_FIELDS.isdisjoint(self._fields)

    def build_minimal_request(self) -> Request:
        """Return a request with the pipeline's fields and a placeholder for its input.

        If the pipeline sets no `kind`, the kind with the fewest unknown fields is used. Raises
        ValidationError.
        """
        fields = {name: value for name, value in self._fields.items() if name != "kind"}

        def count_unknown_fields(kind: str) -> int:
            return len(fields.keys() - REQUEST_CLASSES[kind].model_fields.keys())

        kinds = [self._fields["kind"]] if "kind" in self._fields else REQUEST_CLASSES
        kind = min(kinds, key=count_unknown_fields)
        placeholders = {"message" if kind == "agent" else "text": "-", "pipeline": "-"}
        return REQUEST_CLASSES[kind].model_validate(fields | placeholders)

    @cached_property
    def _parsed_fields(self) -> dict[str, Any]:
        """The fields with `rules` parsed, so that a large glossary is validated only once."""
        rules = self._fields.get("rules")
        try:
            return self._fields | ({"rules": Rules(**rules)} if rules else {})
        except ValidationError as error:  # A later release published the pipeline.
            raise InvalidRequest(f"rules: {format_validation_error(error)}") from None


def merge_table(
    table_name: str, defaults: dict[str, Any], overrides: dict[str, Any]
) -> dict[str, Any]:
    """Return `defaults` updated with `overrides`, for the request field `table_name`.

    In `rules`, lists are concatenated and mappings are merged. Otherwise a request's banned words
    would silently replace the pipeline's banned words.
    """
    merged_table = defaults | overrides
    if table_name != "rules":
        return merged_table
    for name in overrides.keys() & defaults.keys():
        match defaults[name], overrides[name]:
            case (list() as default_value, list() as override_value):
                merged_table[name] = default_value + override_value
            case (dict() as default_value, dict() as override_value) if name == "fields":
                merged_table[name] = _merge_field_rules(default_value, override_value)
            case (dict() as default_value, dict() as override_value):
                merged_table[name] = default_value | override_value
    return merged_table


def _merge_field_rules(defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge two values of `rules.fields`. An invalid override is kept for validation to reject."""
    merged_table = defaults | overrides
    for field, rules in overrides.items():
        if isinstance(rules, dict):
            merged_table[field] = merge_table("rules", dict(defaults.get(field, {})), rules)
    return merged_table


def _convert_refine_to_fold(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert a refine request's `fields` to a fold with a refine stage and no steps."""
    stage_fields = {
        stage_name: fields[name] for name, stage_name in _STAGE_FIELDS.items() if name in fields
    }
    other_fields = {name: value for name, value in fields.items() if name not in _STAGE_FIELDS}
    return {"refine": stage_fields} | other_fields


def build_undefined_error(field: str, name: str, defined_names: Iterable[str]) -> InvalidRequest:
    """Return the error for an undefined `name`. `field` is "pipeline" or "webhook"."""
    hint = f"define the {field} under [{field}s] in redraft.toml"
    return build_unknown_name_error(field, name, defined_names, hint)


def validate_pipeline(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` if they define a valid pipeline, and otherwise raise ValueError."""
    known_names = {"kind"}.union(
        *(request_class.model_fields for request_class in REQUEST_CLASSES.values())
    )
    for name in fields:
        if name in _PER_JOB_FIELDS:
            raise ValueError(f"{name} is a per-job field; set {name} in the request instead")
        if name not in known_names:
            matches = get_close_matches(name, known_names, n=1)
            hint = f"; did you mean {matches[0]}?" if matches else ""
            raise ValueError(f"unknown key {name!r}{hint}")
    if fields.get("kind", "fold") not in list(REQUEST_CLASSES):  # The value may be unhashable.
        raise ValueError(f"kind: must be one of {', '.join(REQUEST_CLASSES)}")
    try:
        Pipeline(fields).build_minimal_request()
    except ValidationError as error:
        raise ValueError(format_validation_error(error)) from None
    return fields
