"""Jobs with a `banned` or `glossary` rule."""

import pytest

from tests.support.scripted_model import build_question_reply
from tests.support.waiting import wait_for_failure

GLOSSARY_RULES = {"glossary": {"cart": "Warenkorb", "invoice": "Rechnung"}}
ENGLISH_SENTENCE = "Put the new book in your cart and then go to the next page."
GERMAN_TEMPLATE = "Legen Sie das neue Buch in Ihren {} und gehen Sie dann zur nächsten Seite."


async def test_sentence_with_added_banned_word_is_reverted(worker, client, model):
    model.script = lambda _: "The mug is big. It is a cheap gift."
    job = await client.fold(
        "Teh mug is big. It is a fine gift.", ["proofread"], rules={"banned": ["cheap"]}
    )
    result = await job.result()

    assert result.text == "The mug is big. It is a fine gift."
    assert [notice.check for notice in result.unedited] == ["banned"]
    assert "“cheap” is banned" in model.calls[1].prompt


@pytest.mark.parametrize(
    ("rules", "reply"),
    [
        ({"glossary": {"Acme Cloud 2": "Nimbus"}}, "We moved 30 shops to Nimbus in May."),
        ({"banned": ["Acme Cloud 2"]}, "We moved 30 shops to the new host in May."),
    ],
)
async def test_rule_excuses_only_changes_to_its_terms(worker, client, model, rules, reply):
    text = "We moved 30 shops to Acme Cloud 2 in May."
    model.queue_replies(reply, *[reply.replace("30", "40")] * 3)
    result = await (await client.fold(text, ["proofread"], rules=rules)).result()
    assert (result.text, result.doubts, len(model.calls)) == (reply, [], 1)

    partial_result = await (
        await client.fold(text, ["proofread"], rules=rules, partial=True)
    ).result()
    assert "30 shops" in partial_result.text


async def test_translation_must_use_target_term_in_any_inflection(worker, client, model):
    model.queue_replies(
        GERMAN_TEMPLATE.format("Einkaufswagen"), GERMAN_TEMPLATE.format("Warenkörben")
    )
    result = await (
        await client.fold(ENGLISH_SENTENCE, ["translate:German"], rules=GLOSSARY_RULES)
    ).result()

    assert (result.text, result.doubts) == (GERMAN_TEMPLATE.format("Warenkörben"), [])
    assert "“cart” is “Warenkorb”" in model.calls[0].prompt
    assert "Rechnung" not in model.calls[0].prompt


async def test_token_usage_is_independent_of_term_count(worker, client, model):
    model.script = lambda _: GERMAN_TEMPLATE.format("Warenkorb")
    usages = []
    for term_count in (10, 10_000):
        glossary = {
            f"widget {index}": f"Gerät {index}" for index in range(term_count)
        } | GLOSSARY_RULES["glossary"]
        rules = {
            "glossary": glossary,
            "banned": [f"junk{index}" for index in range(max(100, term_count))],
        }
        usages.append(
            (
                await (await client.fold(ENGLISH_SENTENCE, ["translate:de"], rules=rules)).result()
            ).usage
        )

    assert usages[0] == usages[1]
    assert model.calls[0].instruction == "Translate it into German."


async def test_translating_step_applies_glossary_and_later_steps_preserve_it(worker, client, model):
    translation = GERMAN_TEMPLATE.format("Warenkorb")
    model.queue_replies(
        None,
        translation,
        GERMAN_TEMPLATE.format("Einkaufswagen"),
        translation.replace("dann", "danach"),
    )
    job = await client.fold(
        ENGLISH_SENTENCE, ["proofread", "translate:German", "formal"], rules=GLOSSARY_RULES
    )

    assert (await job.result()).text == translation.replace("dann", "danach")
    assert ["Warenkorb”" in call.prompt for call in model.calls] == [False, True, True, True]


@pytest.mark.parametrize(
    "step",
    ["Translate to German from English", "Übersetze ins Deutsche", "Localize it for Germany"],
)
async def test_glossary_applies_to_free_text_translation_step(worker, client, model, step):
    replies = iter([GERMAN_TEMPLATE.format("Wagen"), GERMAN_TEMPLATE.format("Warenkörben")])

    def respond_to_call(call):
        if call.kind == "question":
            return build_question_reply(call, "translates")
        return next(replies) if call.instruction == step else None

    model.script = respond_to_call
    rules = {"glossary": GLOSSARY_RULES["glossary"] | {"sie": "nonsense"}}
    result = await (await client.fold(ENGLISH_SENTENCE, [step, "proofread"], rules=rules)).result()

    assert (result.text, result.doubts) == (GERMAN_TEMPLATE.format("Warenkörben"), [])


@pytest.mark.parametrize(("second_term", "is_doubt"), [("cart", False), ("Wagen", True)])
async def test_each_occurrence_of_source_term_is_checked(
    worker, client, model, second_term, is_doubt
):
    model.script = lambda _: (
        f"Legen Sie es in den Warenkorb und bringen Sie den {second_term} zur Tür."
    )
    text = "Put it in the cart and then take the cart to the door."
    result = await (
        await client.fold(text, ["translate:de"], rules=GLOSSARY_RULES, partial=True)
    ).result()

    assert [notice.check for notice in (result.doubts if is_doubt else result.unedited)] == [
        "glossary"
    ]


async def test_each_sentence_must_use_target_term(worker, client, model):
    model.script = lambda _: "Ihr Warenkorb ist leer. Legen Sie einen Artikel in den Einkaufswagen."
    job = await client.fold(
        "Your cart is empty. Add an item to the cart.", ["translate:de"], rules=GLOSSARY_RULES
    )

    assert (await wait_for_failure(job)).breaches[0].check == "glossary"


@pytest.mark.parametrize(
    ("text", "glossary", "reply"),
    [
        (
            "Alle Einkaufswagen werden jeden Tag geleert.",
            {"Einkaufswagen": "Warenkorb"},
            "Alle Warenkörbe werden jeden Tag geleert.",
        ),
        ("You can buy it today.", {"buy": "order", "order": "request"}, "You can order it today."),
    ],
)
@pytest.mark.parametrize("request_fields", [{"steps": ["proofread"]}, {"refine": {}}])
async def test_valid_term_replacement_needs_no_retry(
    worker, client, model, text, glossary, reply, request_fields
):
    model.queue_replies(reply)
    job = await client.submit({"text": text, "rules": {"glossary": glossary}, **request_fields})
    result = await job.result()

    assert (result.text, result.doubts, len(model.calls)) == (reply, [], 1)


async def test_rules_ignore_terms_inside_keep_term(worker, client, model):
    model.script = lambda call: call.passage.replace("cart", "basket").replace("Cart", "Basket")
    options = {"keep": ["Acme Cart Pro"], "rules": {"glossary": {"cart": "basket"}}}
    job = await client.fold("Use Acme Cart Pro and pay for the cart.", ["proofread"], **options)

    assert (await job.result()).text == "Use Acme Cart Pro and pay for the basket."
