"""Finding banned words in a text with markup."""

import pytest

from redraft.editing.replies.comparison import ParsedText
from redraft.editing.rules.terms import BannedWordsRule


def tokenize_markdown(text):
    return ParsedText(text, "markdown").tokenized


@pytest.mark.parametrize(
    ("banned_word", "text", "is_found"),
    [
        ("cheap", "CHEAP mugs", True),
        ("cheap", "A cheap-looking mug.", True),
        ("cheap", "A _cheap mug.", True),
        ("cheap", "Set is_cheap_now here.", False),
        ("cheap", "He is a cheapskate.", False),
        ("ass", "A first class mug.", False),
        ("best ever", "The **best**\never mug.", True),
        ("best ever", "# The best\n\n- ever", False),
        ("cheap", "It is ch\xadea\u200bp.", True),
        ("don't", "Don’t buy it.", True),
        ("café", "Our cafe\u0301 is open.", True),
        ("café", "Our caf&eacute; is open.", True),
        ("AT&T", "Ask AT&amp;T.", True),
        ("C++", "Written in C++, mostly.", True),
        ("100%", "It is 100 % cotton.", True),
        ("!", "Buy it!", True),
        ("node.js", "It runs on Node.js today.", True),
        ("node", "It runs on node.js today.", False),
        ("cheap", "See `cheap` and [this](https://example.com/cheap).", False),
        ("便宜", "这个杯子很便宜。", True),
        ("kırmızı", "KIRMIZI", True),
        ("straße", "DIE STRASSE", True),
    ],
)
def test_banned_word_is_matched_in_visible_text(banned_word, text, is_found):
    assert (
        bool(BannedWordsRule.from_words([banned_word]).find_matches(tokenize_markdown(text)))
        == is_found
    )
