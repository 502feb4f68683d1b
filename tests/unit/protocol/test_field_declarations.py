"""Request fields declare their effect on the output, and keys are derived from that."""

from typing import Annotated

import pytest

from redraft.client.options import AgentOptions, EditOptions, RefineOptions
from redraft.protocol.field_declarations import Affects, Trait
from redraft.protocol.requests import (
    SUBMISSION_OPTIONS,
    AgentRequest,
    FoldRequest,
    RefineRequest,
    select_request_fields,
)

FOLD_FIELDS = {"text": "a cat", "steps": ["proofread"]}


class ExtendedFoldRequest(FoldRequest):
    """A fold request of a later release, with one more field for each effect."""

    new_input: Annotated[str, Affects.INPUT] = ""
    new_output: Annotated[str | None, Affects.OUTPUT] = None
    new_flag: Annotated[bool, Affects.OUTPUT, Trait.SHAREABLE] = True
    new_sampling: Annotated[int, Affects.SAMPLING] = 0
    new_label: Annotated[str, Affects.NOTHING] = ""


class ExtendedAgentRequest(AgentRequest):
    new_input: Annotated[str, Affects.INPUT] = ""
    new_output: Annotated[str | None, Affects.OUTPUT] = None


def test_field_without_declaration_is_rejected():
    with pytest.raises(TypeError, match=r"UndeclaredRequest\.new_output has 0 Affects markers"):

        class UndeclaredRequest(FoldRequest):
            new_output: str | None = None


def test_field_with_two_effects_is_rejected():
    with pytest.raises(TypeError, match=r"AmbiguousRequest\.new_output has 2 Affects markers"):

        class AmbiguousRequest(FoldRequest):
            new_output: Annotated[str, Affects.OUTPUT, Affects.NOTHING] = ""


def test_base_fields_and_default_values_do_not_extend_keys():
    base_fields = {"guide": "Be brief.", "keep": ["cat"], "model": "large", "temperature": 0.5}
    default_values = {"new_input": "", "new_output": None, "new_flag": True, "new_sampling": 0}
    request = ExtendedFoldRequest(**FOLD_FIELDS, **base_fields, **default_values)

    assert request.get_output_key_parts() == request.get_cache_key_parts() == []


@pytest.mark.parametrize(
    ("fields", "output_key_parts", "cache_key_parts"),
    [
        ({"new_input": "a"}, ['{"new_input": "a"}'], ['{"new_input": "a"}']),
        ({"new_flag": False}, ['{"new_flag": false}'], ['{"new_flag": false}']),
        ({"new_sampling": 7}, [], ['{"new_sampling": 7}']),
        (
            {"new_sampling": 7, "new_output": "a"},
            ['{"new_output": "a"}'],
            ['{"new_output": "a", "new_sampling": 7}'],
        ),
        ({"new_label": "a"}, [], []),
    ],
)
def test_new_field_extends_the_keys_that_it_affects(fields, output_key_parts, cache_key_parts):
    request = ExtendedFoldRequest(**FOLD_FIELDS, **fields)

    assert request.get_output_key_parts() == output_key_parts
    assert request.get_cache_key_parts() == cache_key_parts


def test_agent_input_key_keeps_its_stored_encoding():
    base_part = '{"message":"hi","confirm":null,"app":null,"state":null}'

    assert AgentRequest(message="hi", guide="Be brief.").get_input_key_parts() == [base_part]
    assert ExtendedAgentRequest(message="hi", new_output="a").get_input_key_parts() == [base_part]
    assert ExtendedAgentRequest(message="hi", new_input="a").get_input_key_parts() == [
        base_part,
        '{"new_input": "a"}',
    ]


def test_new_field_is_private_unless_it_is_declared_shareable():
    base_names = FoldRequest.select_private_fields()

    assert base_names >= {"text", "guide", "keep", "rules"}
    assert ExtendedFoldRequest.select_private_fields() - base_names == {"new_input", "new_output"}


def test_identity_includes_new_fields_and_omits_traceparent():
    def get_identity(**fields):
        return ExtendedFoldRequest(**FOLD_FIELDS, **fields).get_identity_fields()

    assert get_identity(traceparent="00-1") == get_identity(new_label="") == get_identity()
    assert get_identity(new_label="a") != get_identity()


@pytest.mark.parametrize(
    ("options_class", "request_class", "named_parameters"),
    [
        (EditOptions, FoldRequest, {"steps", "refine"}),
        (RefineOptions, RefineRequest, {"criteria"}),
        (AgentOptions, AgentRequest, {"app"}),
    ],
)
def test_client_type_hints_list_every_request_field(options_class, request_class, named_parameters):
    per_job_fields = select_request_fields(Trait.PER_JOB)
    hinted_names = options_class.__optional_keys__ | named_parameters

    assert hinted_names - SUBMISSION_OPTIONS - per_job_fields == (
        request_class.model_fields.keys() - per_job_fields
    )
