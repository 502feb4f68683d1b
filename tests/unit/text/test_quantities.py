"""Comparing numbers, amounts, dates and times across notations and languages."""

import pytest

from redraft.text.quantities import find_unmatched_quantities, parse_quantities


def parse_tagged_text(tagged_text):
    """Parse a text that starts with its language code, such as "de:1.250"."""
    language, text = tagged_text.split(":", 1)
    return parse_quantities(text, language)


def have_equal_quantities(first_text, second_text):
    first_quantities, second_quantities = (
        parse_tagged_text(first_text),
        parse_tagged_text(second_text),
    )
    has_unmatched = find_unmatched_quantities(
        first_quantities, second_quantities
    ) or find_unmatched_quantities(second_quantities, first_quantities)
    return bool(first_quantities) and not has_unmatched


@pytest.mark.parametrize(
    ("first_text", "second_text"),
    [
        ("en:1,250.5", "de:1.250,5"),
        ("en:2.5 million", "fr:2 500 000"),
        ("en:$1.3bn", "zh:13亿美元"),
        ("en:15,000", "ja:1万5000"),
        ("en:3 billion", "es:3 mil millones"),
        ("en:3 billion", "de:drei Milliarden"),
        ("en:100,000", "hi:1 लाख"),
        ("en:7 million", "ru:7 миллионами"),
        ("en:two hundred and forty-one", "en:241"),
        ("en:91", "fr:quatre-vingt-onze"),
        ("en:350", "zh:三百五十"),
        ("en:5:30 p.m.", "da:17.30"),
        ("en:5 pm", "en:17:00"),
        ("en:15 March 2026", "de:15.03.2026"),
        ("en:-4", "en:minus four"),
        ("en:42", "ar:٤٢"),
    ],
)
def test_equal_values_match_in_any_notation(first_text, second_text):
    assert have_equal_quantities(first_text, second_text)


@pytest.mark.parametrize(
    ("first_text", "second_text"),
    [
        ("de:1,250", "en:1,250"),
        ("en:3 billion", "de:3 Billionen"),
        ("en:0.125", "en:125"),
        ("en:-18", "en:18"),
        ("en:$3.50", "en:$3"),
        ("en:1918", "en:2018"),
        ("en:0134", "en:134"),
        ("en:three", "en:five"),
        ("en:Monday", "de:Freitag"),
        ("en:5:30", "en:5:45"),
    ],
)
def test_different_values_do_not_match(first_text, second_text):
    assert not have_equal_quantities(first_text, second_text)
