"""The requests that a producer can send: `fold`, `refine` and `agent`.

Every field of a request has the markers of `field_declarations.py`.

A `fold` applies steps to a text in order. A `refine` reviews and revises a text until a review
approves it. An `agent` job responds to a message by calling an app's actions. A pipeline is a named
set of default fields. A key is the digest under which a model's reply, or the record of a
translated entry, is stored for reuse.
"""

import json
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from redraft.protocol.errors import InvalidRequest
from redraft.protocol.field_declarations import Affects, DeclaredModel, Trait
from redraft.protocol.field_types import (
    Count,
    Dollars,
    Instruction,
    JsonObject,
    Metadata,
    Name,
    StrictModel,
    Text,
)
from redraft.protocol.formats import (
    FORMATS_REQUIRING_FIELDS,
    FORMATS_WITH_FIELDS,
    AnyFormat,
    Format,
)
from redraft.protocol.results import omit_if_none
from redraft.protocol.rules import MAX_FIELDS, Rules

SECONDS_PER_DAY = 86_400
DEFAULT_RETENTION_SECONDS = 7 * SECONDS_PER_DAY
MAX_RETENTION_SECONDS = 365 * SECONDS_PER_DAY
MAX_TRACEPARENT_LENGTH = 512

SUBMISSION_OPTIONS = frozenset(["kind", "job_id", "priority", "delay"])
"""The keys of a submitted mapping that control how the job is enqueued. None is a request field."""

_BASE_KEY_FIELDS = frozenset(
    "text format fields steps refine criteria guide keep rules model review_model temperature "
    "message confirm app state set_state".split()
)
"""The fields that the stored keys were designed around. Each key has its own encoding of them.

This set is part of the stored format, so never add to it. Every other field that affects a key is
appended to that key, but only when it is not at its default, so that existing keys stay valid.
"""

Priority = Literal["high", "normal", "low"]
Tier = Literal["standard", "flex"]
Wording = Literal["same", "reworded", "any"]
Length = Literal["same", "shorter", "longer", "any"]
Language = Literal["same", "any"]
Markup = Literal[
    "same", "layout", "links", "code", "tags", "maths", "placeholders", "front_matter", "any"
]


class Step(StrictModel):
    """An instruction and its permissions. An undeclared permission is inferred when needed."""

    instruction: Instruction = ""
    use: Name | None = None
    """The name of a plugin's step, which runs instead of an instruction."""
    scope: Literal["auto", "sections", "document"] = "auto"
    wording: Wording | None = None
    length: Length | None = None
    language: Language | None = None
    markup: Markup | None = None
    model: Name | None = None
    rules: Rules | None = None

    @model_validator(mode="after")
    def _check_instruction_or_plugin(self) -> Self:
        if bool(self.instruction) == bool(self.use):
            raise ValueError("exactly one of instruction and use must be set")
        if self.use:
            unused_fields = self.model_dump(exclude={"use", "rules"}, exclude_defaults=True)
            if unused_fields:
                raise ValueError(
                    f"{', '.join(unused_fields)} must not be set with use, which calls no model"
                )
        return self


@lru_cache(maxsize=256)
def _build_step(instruction: str) -> Step:
    return Step(instruction=instruction)


def _check_target_language(instruction: str) -> str:
    if instruction.strip() == "translate:":
        raise ValueError("translate: requires a target language, as in translate:Danish")
    return instruction


AnyStep = Annotated[
    Annotated[Instruction, AfterValidator(_check_target_language), Tag("<text>")]
    | Annotated[Step, Tag("<object>")],
    Discriminator(lambda step: "<object>" if isinstance(step, dict | Step) else "<text>"),
]
_Temperature = Annotated[float, Field(ge=0, le=2)]
_TimeoutSeconds = Annotated[float, Field(gt=0)]
_DeadlineSeconds = Annotated[float, Field(ge=0.001, le=MAX_RETENTION_SECONDS)]
_RetentionSeconds = Annotated[float, Field(ge=1, le=MAX_RETENTION_SECONDS)]
_Traceparent = Annotated[str, Field(max_length=MAX_TRACEPARENT_LENGTH)]
_ProtectedTerms = Annotated[list[Name], Field(max_length=1000)]
_FieldNames = Annotated[list[Name], Field(min_length=1, max_length=MAX_FIELDS)]
_UserMessage = Annotated[Text, Field(max_length=100_000)]


class RefineStage(StrictModel):
    criteria: Instruction | None = None
    max_depth: Count = 4
    model: Name | None = None
    """The model that writes the reviews."""


class Request(DeclaredModel):
    """The fields that every kind of job has. docs/protocol.md describes each."""

    kind: ClassVar[str]

    max_depth: Annotated[Count, Affects.NOTHING]
    max_attempts: Annotated[Count, Affects.NOTHING] = 3
    token_budget: Annotated[Count | None, Affects.NOTHING] = None
    max_cost: Annotated[Dollars | None, Affects.NOTHING] = None
    tier: Annotated[Tier, Affects.NOTHING] = "standard"
    timeout: Annotated[_TimeoutSeconds, Affects.NOTHING] = 3600
    deadline: Annotated[_DeadlineSeconds | None, Affects.NOTHING] = None
    model: Annotated[Name | None, Affects.SAMPLING] = None
    temperature: Annotated[_Temperature | None, Affects.SAMPLING] = None
    group: Annotated[Name | None, Affects.NOTHING] = None
    retention: Annotated[_RetentionSeconds, Affects.NOTHING] = DEFAULT_RETENTION_SECONDS
    metadata: Annotated[Metadata, Affects.NOTHING] = Field(default_factory=dict)
    retry_of: Annotated[Name | None, Affects.NOTHING, Trait.PER_JOB] = None
    pipeline: Annotated[Name | None, Affects.NOTHING] = None
    """Keys are computed after the pipeline's fields are applied, so they omit its name."""
    webhook: Annotated[Name | None, Affects.NOTHING] = None
    traceparent: Annotated[
        _Traceparent | None, Affects.NOTHING, Trait.PER_JOB, Trait.NOT_IDENTIFYING
    ] = None
    guide: Annotated[Instruction | None, Affects.OUTPUT] = None
    keep: Annotated[_ProtectedTerms, Affects.OUTPUT] = Field(default_factory=list)

    def get_identity_fields(self) -> dict[str, Any]:
        """Return the fields that must be equal in two requests with the same job id.

        With a pipeline, an unset field inherits the pipeline's value instead of its default.
        """
        has_pipeline = bool(self.pipeline)
        return self.model_dump(
            exclude=set(self.select_fields(Trait.NOT_IDENTIFYING)),
            exclude_unset=has_pipeline,
            exclude_none=has_pipeline,
        )

    def get_output_key_parts(self) -> list[str]:
        """Return the strings to append to the key of a job's stored reply or translation record."""
        return self._dump_key_extension(Affects.INPUT, Affects.OUTPUT)

    def get_cache_key_parts(self) -> list[str]:
        """Return the strings to append to the key of a reply that is cached across jobs."""
        return self._dump_key_extension(Affects.INPUT, Affects.OUTPUT, Affects.SAMPLING)

    def get_input_key_parts(self) -> list[str]:
        """Return the strings that identify the request's input, regardless of its other fields."""
        base_fields = set(self.select_fields(Affects.INPUT) & _BASE_KEY_FIELDS)
        return [self.model_dump_json(include=base_fields), *self._dump_key_extension(Affects.INPUT)]

    def _dump_key_extension(self, *effect_markers: Affects) -> list[str]:
        """Return the canonical JSON of the non-default fields with `effect_markers`, if any.

        The JSON omits `_BASE_KEY_FIELDS`, which the caller's key already encodes.
        """
        names = (self.model_fields_set & self.select_fields(*effect_markers)) - _BASE_KEY_FIELDS
        if not names:
            return []
        values = self.model_dump(mode="json", include=names, exclude_defaults=True)
        return [json.dumps(values, sort_keys=True)] if values else []

    @classmethod
    def select_private_fields(cls) -> frozenset[str]:
        """Return the names of the INPUT and OUTPUT fields that are not SHAREABLE.

        They contain or may quote the job's text, so a shared link to a redacting job hides them.
        """
        return cls.select_fields(Affects.INPUT, Affects.OUTPUT) - cls.select_fields(Trait.SHAREABLE)

    def get_model_references(self) -> dict[str, str | None]:
        """Return the path and value of each field that selects a model. None is the default."""
        return {"model": self.model}


class EditRequest(Request):
    """The fields that `fold` and `refine` jobs share."""

    text: Annotated[Text, Affects.INPUT, Trait.PER_JOB]
    format: Annotated[AnyFormat, Affects.OUTPUT, Trait.SHAREABLE] = "markdown"
    fields: Annotated[_FieldNames | None, Affects.OUTPUT, Trait.SHAREABLE] = None
    """The keys of `json`, or the columns of `csv`, to edit."""
    cache: Annotated[bool, Affects.NOTHING] = False
    changes: Annotated[bool, Affects.NOTHING] = False
    partial: Annotated[bool, Affects.NOTHING] = False
    dry_run: Annotated[bool, Affects.NOTHING] = False
    rules: Annotated[Rules | None, Affects.OUTPUT] = None

    @model_validator(mode="after")
    def _check_fields_match_format(self) -> Self:
        if self.pipeline:  # A pipeline may set `format` or `fields`, so the check runs later.
            return self
        self.check_fields()
        if self.format not in FORMATS_WITH_FIELDS and any(
            rules.fields for rules in self.list_rules()
        ):
            raise ValueError(f"rules.fields: is not supported for format {self.format}")
        return self

    def check_fields(self) -> None:
        """Raise InvalidRequest if `fields` is required but unset, or set but unsupported."""
        if self.format in FORMATS_REQUIRING_FIELDS and not self.fields:
            raise InvalidRequest(f"fields: must list the columns to edit for format {self.format}")
        if self.fields and self.format not in FORMATS_WITH_FIELDS:
            raise InvalidRequest(
                f"fields: is not supported for format {self.format}; "
                f"set format to {' or '.join(FORMATS_WITH_FIELDS)}"
            )

    def list_rules(self) -> list[Rules]:
        """Return the non-empty rules of the request and of its steps."""
        steps, _ = self.get_stages()
        return [rules for rules in (self.rules, *(step.rules for step in steps)) if rules]

    def get_stages(self) -> tuple[list[Step], RefineStage | None]:
        """Return the steps to apply, and the subsequent refine stage or None."""
        raise NotImplementedError


class FoldRequest(EditRequest):
    kind = "fold"

    steps: Annotated[list[AnyStep], Affects.OUTPUT, Trait.SHAREABLE] = Field(default_factory=list)
    refine: Annotated[RefineStage | None, Affects.OUTPUT, Trait.SHAREABLE] = None
    max_depth: Annotated[Count, Affects.NOTHING] = 16

    @model_validator(mode="after")
    def _check_step_count(self) -> Self:
        if not (self.steps or self.refine or self.pipeline):
            raise ValueError("steps: must not be empty unless refine or pipeline is set")
        if len(self.steps) > self.max_depth:
            raise ValueError(
                f"steps: {len(self.steps)} steps exceed max_depth ({self.max_depth}); "
                "remove steps, or increase max_depth"
            )
        return self

    def get_stages(self) -> tuple[list[Step], RefineStage | None]:
        steps = [_build_step(step) if isinstance(step, str) else step for step in self.steps]
        return steps, self.refine

    def get_model_references(self) -> dict[str, str | None]:
        references = {
            f"steps.{index}.model": None if isinstance(step, str) else step.model
            for index, step in enumerate(self.steps)
            if isinstance(step, str) or not step.use
        }
        if self.refine:
            references["refine.model"] = self.refine.model
        # The default model is unused if every step sets `model` and there is no refine stage.
        if self.model or self.refine or None in references.values():
            return {"model": self.model} | references
        return references


class RefineRequest(EditRequest):
    kind = "refine"

    criteria: Annotated[Instruction | None, Affects.OUTPUT, Trait.SHAREABLE] = None
    max_depth: Annotated[Count, Affects.NOTHING] = 4
    review_model: Annotated[Name | None, Affects.SAMPLING] = None

    def get_stages(self) -> tuple[list[Step], RefineStage | None]:
        return [], RefineStage(
            criteria=self.criteria, max_depth=self.max_depth, model=self.review_model
        )

    def get_model_references(self) -> dict[str, str | None]:
        return {"model": self.model, "review_model": self.review_model}


class AgentRequest(Request):
    kind = "agent"

    format: Annotated[Format, Affects.OUTPUT, Trait.SHAREABLE] = "markdown"
    message: Annotated[_UserMessage | None, Affects.INPUT, Trait.PER_JOB] = None
    confirm: Annotated[bool | None, Affects.INPUT, Trait.PER_JOB, Trait.SHAREABLE] = None
    pending_id: Annotated[Name | None, Affects.NOTHING, Trait.PER_JOB] = None
    app: Annotated[Name | None, Affects.INPUT, Trait.SHAREABLE] = None
    state: Annotated[JsonObject | None, Affects.INPUT, Trait.PER_JOB] = None
    set_state: Annotated[JsonObject | None, Affects.INPUT, Trait.PER_JOB] = omit_if_none()
    """Replaces the session's state, before any message."""
    session: Annotated[Name | None, Affects.NOTHING, Trait.PER_JOB] = None
    """The worker adds the session's history index to the turn's keys."""
    stream: Annotated[bool, Affects.NOTHING] = False
    max_depth: Annotated[Count, Affects.NOTHING] = 8

    @model_validator(mode="after")
    def _check_turn_type(self) -> Self:
        has_input = self.message is not None or self.set_state is not None
        is_confirmation = self.confirm is not None
        if has_input == is_confirmation:
            raise ValueError(
                "either confirm, or at least one of message and set_state, must be set, "
                "but not both"
            )
        if self.set_state is not None and self.session is None:
            raise ValueError("set_state: requires session; for a job without a session, use state")
        if is_confirmation and self.session is None:
            raise ValueError(
                "confirm: requires session, the id of the session with the pending action"
            )
        return self


REQUEST_CLASSES: dict[str, type[Request]] = {
    request_class.kind: request_class
    for request_class in (FoldRequest, RefineRequest, AgentRequest)
}
"""The request class of each kind of job."""


def select_request_fields(marker: Affects | Trait) -> frozenset[str]:
    """Return the names of the fields that have `marker`, in any kind of request."""
    return frozenset(
        name
        for request_class in REQUEST_CLASSES.values()
        for name in request_class.select_fields(marker)
    )
