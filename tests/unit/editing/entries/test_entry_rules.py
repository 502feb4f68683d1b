"""Rules apply to each entry separately, and a field can have rules of its own."""

import json

import pytest

from redraft.protocol.errors import JobError
from tests.support.editing import FunctionModel, create_paragraph_responder, run_edit_job
from tests.support.editing_samples import PRODUCT_CSV

PRODUCT_RULES = {"banned": ["cheap"], "fields": {"title": {"max_chars": 16}}}


async def test_rules_apply_per_entry_and_field_rules_only_to_their_field():
    def shorten_title_only_on_retry(passage):
        is_alone = "\n\n" not in passage
        passage = passage.replace(" and cheap", "").replace("very big", "big")
        return passage.replace("very fine steel", "steel") if is_alone else passage

    model = FunctionModel(shorten_title_only_on_retry)
    result = await run_edit_job(
        PRODUCT_CSV, "csv", model, ["shorten"], fields=["title", "body"], rules=PRODUCT_RULES
    )

    assert result.text == "title,body\nA steel cup,A very fine cup\nA big oak desk,Oak desk\n"
    passages_with_limit = [call.passage for call in model.calls if "Use at most" in call.prompt]
    assert passages_with_limit == [
        "A very fine steel cup\n\nA very big oak desk",
        "A very fine steel cup",
    ]


async def test_violation_names_its_row():
    request = {"fields": ["title"], "rules": {"max_chars": 20}}
    with pytest.raises(JobError, match="over the limit of 20, at row 2, title") as error_info:
        await run_edit_job(PRODUCT_CSV, "csv", model := FunctionModel(), ["shorten"], **request)
    result = await run_edit_job(PRODUCT_CSV, "csv", None, ["shorten"], partial=True, **request)

    assert [breach.place for breach in error_info.value.breaches] == ["row 2, title"]
    assert model.passages.count("A very fine steel cup") == 3
    assert [(notice.place, notice.text) for notice in result.unedited] == [
        ("row 2, title", "A very fine steel cup")
    ]


async def test_field_glossary_applies_in_a_translation():
    without_glossary = {"The cart is empty": "Der Wagen ist leer", "Your cart": "Dein Wagen"}
    model = FunctionModel(
        [
            create_paragraph_responder(without_glossary),
            create_paragraph_responder(without_glossary),
            "Der Warenkorb ist leer",
        ]
    )
    result = await run_edit_job(
        json.dumps({"toy": "Your cart", "shop": "The cart is empty"}),
        "json",
        model,
        ["translate:German"],
        rules={"fields": {"shop": {"glossary": {"cart": "Warenkorb"}}}},
    )
    assert json.loads(result.text) == {"toy": "Dein Wagen", "shop": "Der Warenkorb ist leer"}


async def test_lowest_limit_of_the_matching_fields_applies_regardless_of_case():
    rules = {"fields": {"SEO": {"max_chars": 30}, "title": {"max_chars": 10}}}
    with pytest.raises(JobError, match=r"over the limit of 10, at seo\.title"):
        await run_edit_job(
            '{"seo": {"title": "A fine steel cup"}}', "json", None, ["formal"], rules=rules
        )
