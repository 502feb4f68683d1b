"""Matching glossary terms with the real lemma dictionaries, which are slow to load."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.editing.replies.comparison import ParsedText
from redraft.editing.rules.terms import BannedWordsRule
from redraft.text.glossary import Glossary
from redraft.text.inflection import load_dictionary


def tokenize_markdown(text):
    return ParsedText(text, "markdown").tokenized


@pytest.mark.parametrize(
    ("language", "term", "text", "expects_match"),
    [
        ("en", "cart", "Empty carts are deleted.", True),
        ("en", "policy", "Read our policies.", True),
        ("en", "mouse", "We sell mice.", True),
        ("en", "webhook", "Add two webhooks.", True),
        ("en", "Shopping cart", "Open your shopping carts.", True),
        ("en", "cart", "A carton of cartridges for Cartman.", False),
        ("en", "account", "Ask an accountant.", False),
        ("en", "settings", "A rural setting.", False),
        ("en", "IT", "Is it here?", False),
        ("en", "sku1", "Order sku12.", False),
        ("de", "Warenkorb", "Leere Warenkörbe", True),
        ("ru", "красная площадь", "Мы на Красной площади.", True),
        ("ko", "장바구니", "장바구니에 담기", True),
        ("ko", "책", "책은 여기 있다", True),
        ("ko", "책", "책임이 있다", False),
        ("en", "good", "The best mug.", False),
        ("zh", "购物车", "加入购物车。", True),
    ],
)
def test_source_term_matches_its_inflections_only(language, term, text, expects_match):
    matches = Glossary({term: "other"}).find_source_terms(
        tokenize_markdown(text), load_dictionary(language)
    )

    assert bool(matches) == expects_match


@pytest.mark.parametrize(
    ("language", "target_term", "text", "expects_match"),
    [
        ("de", "Warenkorb", "Inhalt des Warenkorbs", True),
        ("de", "Warenkorb", "Die Warenkorbseite", True),
        ("de", "Konto", "Ihre Konten", True),
        ("de", "Konto", "Ihre Kundenkonten", True),
        ("de", "Konto", "Ihr Kontakt", False),
        ("de", "Rechnung", "Ihre Abrechnung", False),
        ("de", "Warenkorb", "Ihr Einkaufskorb", False),
        ("de", "Auto", "Automatisch halten", False),
        ("de", "Regel", "Das gilt regelmäßig", False),
        ("de", "Rechnung", "Die Rechnungsnummer", True),
        ("en", "basket", "A basketball", False),
        ("es", "carrito de compra", "Los carritos de compra", True),
        ("ru", "корзина", "Добавить в корзину", True),
        ("pl", "książka", "O tej książce", True),
        ("fi", "asiakas", "Asiakkaan nimi", True),
        ("tr", "sepet", "Sepetinizdeki ürünler", True),
        ("ar", "سلة", "أضف إلى السلة", True),
        ("ko", "장바구니", "장바구니에서 삭제", True),
        ("ko", "돈", "친구에게 돈을 보내다", True),
        ("ja", "保存する", "ファイルを保存します。", True),
    ],
)
def test_target_term_matches_inflections_and_compounds_only(
    language, target_term, text, expects_match
):
    matches = Glossary({"term": target_term}).find_target_term(
        tokenize_markdown(text), "term", load_dictionary(language), (0, len(text))
    )

    assert bool(matches) == expects_match


@pytest.mark.parametrize(
    ("term", "target_term", "text", "is_unreplaced"),
    [
        ("colour", "color", "Three colours.", True),
        ("colour", "color", "Three colors.", False),
        ("github", "GitHub", "We use Github.", True),
        ("github", "GitHub", "We use GitHub.", False),
        ("Internet", "internet", "On the Internet.", True),
        ("Internet", "internet", "It is down. Internet access is slow.", False),
        ("Word", "Microsoft Word", "Open Word now.", True),
        ("Word", "Microsoft Word", "In a word, open Microsoft Word.", False),
        ("Acme Cloud Suite", "Acme Cloud", "Try Acme Cloud Suite.", True),
        ("Apple", "Apple", "Apple sells no apples.", False),
    ],
)
def test_source_term_is_distinguished_from_similar_target_term(
    term, target_term, text, is_unreplaced
):
    glossary = Glossary({term: target_term})
    matches = glossary.find_unreplaced_terms(tokenize_markdown(text), load_dictionary("en"))

    assert bool(matches) == is_unreplaced


def test_source_term_inside_target_phrase_is_not_unreplaced():
    glossary = Glossary({"app": "application", "shop": "App Store"})
    matches = glossary.find_unreplaced_terms(
        tokenize_markdown("The App Store has this app."), load_dictionary("en")
    )

    assert [match.tokens for match in matches] == [["app"]]


@pytest.mark.parametrize(
    ("language", "target_term", "text", "expected"),
    [
        ("de", "anmelden", "Melden Sie sich an.", True),
        ("de", "Abrechnung", "Ihre Rechnung", False),
        ("ru", "корзина покупок", "покупок корзину", True),
        ("fr", "tablier", "Une robe de table", False),
    ],
)
def test_approximate_target_allows_reordered_and_separated_words(
    language, target_term, text, expected
):
    assert (
        Glossary({"a": target_term}).has_approximate_target(text, "a", load_dictionary(language))
        == expected
    )


def test_longest_overlapping_term_is_matched():
    glossary = Glossary({"account": "Konto", "user account": "Profil"})
    matches = glossary.find_source_terms(
        tokenize_markdown("A user account and an account."), load_dictionary("en")
    )

    assert [match.term for match in matches] == ["user account", "account"]


@given(st.text(min_size=1, max_size=12), st.text(max_size=40))
def test_matches_are_within_bounds_for_any_term_and_text(term, text):
    tokenized_text, dictionary = tokenize_markdown(f"{text} {term} {text}"), load_dictionary("en")
    glossary = Glossary({term: text, text: term})
    matches = [
        *BannedWordsRule.from_words([term]).find_matches(tokenized_text),
        *glossary.find_unreplaced_terms(tokenized_text, dictionary),
    ]

    assert len(tokenized_text.text) == len(f"{text} {term} {text}")
    assert all(0 <= match.start < match.end <= len(tokenized_text.text) for match in matches)
