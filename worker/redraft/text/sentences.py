"""Finding the sentence boundaries of a text, and the punctuation that ends a sentence."""

from collections.abc import Iterator

import regex
import sentencex

from redraft.text.words import INVISIBLE_SENTINEL, contains_any

QUESTION_MARKS = "?？؟"
_QUOTE_OR_BRACKET = regex.compile(
    rf"""["“”„«»「」『』()\[\]（）{INVISIBLE_SENTINEL}]|(?<!\w)['‘’]|['‘’](?!\w)"""
)
_OPENING_PUNCTUATION = "“‘«「『([（"
_TRAILING_CLOSERS = regex.compile(
    rf"""(?r)[\s"'\p{{Pi}}\p{{Pf}}\p{{Pe}}{INVISIBLE_SENTINEL}]*+\Z"""
)
_TERMINATOR = regex.compile(r"[\p{Sentence_Terminal}…]")
_WINDOW_LENGTH = 4000
_WINDOW_MARGIN_LENGTH = 400


def find_sentence_starts(text: str, language: str = "") -> list[int]:
    """Return the start offset of each sentence except the first."""
    # sentencex does not split inside quotes or brackets, whose positions a translation may change,
    # so they are replaced by spaces.
    unquoted_text = text
    if not text.isascii() or contains_any(text, "\"'()[]"):
        unquoted_text = _QUOTE_OR_BRACKET.sub(" ", text)
    starts = []
    for word_start in _find_boundaries(unquoted_text, language or "en"):
        start = word_start
        # Include the opening quotes and brackets that were replaced.
        while start and unquoted_text[start - 1] == " " and not text[start - 1].isspace():
            start -= 1
        if start and not text[start - 1].isspace():  # No space separates them, as in Chinese.
            preceding_character = text[word_start - 1]
            if preceding_character == ".":  # A file name, or a missing space.
                continue
            start = word_start - 1 if preceding_character in _OPENING_PUNCTUATION else word_start
        starts.append(start)
    return starts


def _find_boundaries(text: str, language: str) -> Iterator[int]:
    """Yield the offset of each sentence but the first.

    sentencex does not release the GIL and is quadratic on some texts, so it is called per window.
    The next window starts at the last detected sentence, or else overlaps the previous window.
    """
    window_start = accepted_end = 0
    while accepted_end < len(text):
        window_end = window_start + _WINDOW_LENGTH
        max_offset = window_end - _WINDOW_MARGIN_LENGTH if window_end < len(text) else len(text)
        sentences = sentencex.get_sentence_boundaries(language, text[window_start:window_end])
        offsets = [
            offset
            for sentence in sentences[1:]
            if not sentence["is_paragraph_break"]
            and accepted_end < (offset := window_start + sentence["start_index"]) <= max_offset
        ]
        yield from offsets
        if offsets and window_end < len(text):
            window_start = accepted_end = offsets[-1]
        else:
            window_start, accepted_end = max_offset - _WINDOW_MARGIN_LENGTH, max_offset


def get_final_character(sentence: str) -> str:
    """Return the last character before any trailing whitespace, quotes and closing brackets."""
    closers_match = _TRAILING_CLOSERS.match(sentence)
    return sentence[: closers_match.start() if closers_match else None][-1:]


def has_sentence_terminator(sentence: str) -> bool:
    """Return whether `sentence` ends in a full stop or similar punctuation of any script."""
    return bool(_TERMINATOR.match(get_final_character(sentence)))
