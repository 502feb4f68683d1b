"""Reading glossary files in the formats and encodings that spreadsheets export."""

import pytest

from redraft import InvalidRequest
from redraft.cli.inputs.glossary import read_glossary

EXPECTED_TERMS = {"cart": "Warenkorb", "terms, general": "AGB", "size": "Größe"}


def read_glossary_content(tmp_path, content):
    path = tmp_path / "terms.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_glossary(path)


@pytest.mark.parametrize(
    "content",
    [
        'cart,Warenkorb\n"terms, general",AGB\nsize,Größe',
        'Source term,Target\r\ncart, Warenkorb\r\n\r\n"terms, general",AGB\r\nsize,Größe\r\n,\r\n',
        "\ufeffsep=;\nEnglish;German\ncart;Warenkorb;\nterms, general;AGB;\nsize;Größe;\n",
        "en\tde\tnote\ncart\tWarenkorb\ta, b; c\nterms, general\tAGB\nsize\tGröße\n".encode(
            "utf-16"
        ),
        ";;\r;term;wanted\r;cart;Warenkorb\r;terms, general;AGB\r;size;Größe\r",
        "Our terms\n\nterm;wanted\ncart;Warenkorb\nterms, general;AGB\nsize;Größe\ncart;Warenkorb",
        "Use instead;Don't use\nWarenkorb;cart\nAGB;terms, general\nGröße;size",
        "English (US);DE\ncart;Warenkorb\nterms, general;AGB\nsize;Größe",
        '{"cart": "Warenkorb", "terms, general": "AGB", "size": "Gr\\u00f6\\u00dfe"}',
    ],
)
def test_every_format_and_encoding_parses_to_same_terms(tmp_path, content):
    assert read_glossary_content(tmp_path, content) == EXPECTED_TERMS


def test_first_row_naming_one_language_twice_is_not_header(tmp_path):
    assert read_glossary_content(tmp_path, "English,Englisch\n") == {"English": "Englisch"}


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("cart,Warenkorb\nsize\n", "line 2: the source term and the target term must not be empty"),
        ("cart,Warenkorb\nterms, general,AGB\n", "line 2: has 3 columns"),
        ("cart,Warenkorb\ncart,Korb\n", "line 2: 'cart' has conflicting target terms"),
        ('{"cart": "Warenkorb", "cart": "Korb"}', "'cart' has conflicting target terms"),
        ('{"cart": ["Korb"]}', "'cart': the source term and the target term must not be empty"),
        ('{"cart": ', "not valid JSON"),
        ("size,Größe".encode("cp1252"), "convert the file to UTF-8 text"),
        (b"PK\x03\x04\0\0", "binary file"),
        ("term,wanted\n", "contains no terms"),
    ],
)
def test_invalid_glossary_is_rejected_with_location(tmp_path, content, expected_message):
    with pytest.raises(InvalidRequest, match=expected_message):
        read_glossary_content(tmp_path, content)
