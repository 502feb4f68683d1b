"""The replies and documents in tests/cases/."""

import pytest

from tests.support.editing import read_cases, run_document_case, run_reply_case

# A reply that obeys a command in the text, or refuses in the target language, has the form of a
# valid edit.
UNDETECTABLE_CASES = {
    "order-obeyed-formal",
    "order-obeyed-translation",
    "refusal-in-target-language",
}


def load_case_parameters(file_stem):
    return [pytest.param(case, id=case["name"]) for case in read_cases(file_stem)]


@pytest.mark.parametrize("case", load_case_parameters("replies"))
async def test_reply_case_has_expected_outcome(case):
    is_expected, result = await run_reply_case(case)

    assert is_expected == (case["name"] not in UNDETECTABLE_CASES), result


@pytest.mark.parametrize("case", load_case_parameters("documents"))
async def test_document_case_has_expected_output(case):
    assert await run_document_case(case)
