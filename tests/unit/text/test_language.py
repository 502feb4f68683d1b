"""Language detection, and the resolution of language names."""

import pytest

from redraft.text.language import detect_language, resolve_language_code


@pytest.mark.parametrize(
    ("name", "expected_code"),
    [
        *(("Danish", "da"), ("dansk", "da"), ("pt-BR", "pt"), ("Brazilian Portuguese", "pt")),
        *(("Traditional Chinese", "zh-Hant"), ("zh-TW", "zh-Hant"), ("Chinese", "zh")),
        *(("Norwegian Bokmål", "no"), ("Hebrew", "he"), ("pirate speak", "")),
    ],
)
def test_language_names_and_tags_resolve_to_codes(name, expected_code):
    assert resolve_language_code(name) == expected_code


def test_language_is_detected_only_in_text_of_sufficient_length():
    assert detect_language("OK\0") == ""
    assert detect_language("Der Hund liegt vor der Tür und schläft.") == "de"
