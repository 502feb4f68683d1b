"""Derives the names, email addresses and phone numbers that a step removed from its input.

A step is one edit of a job, in which a model replaces personal data with placeholders such as
`[NAME]`. A contact is an email address or a phone number. In a token list it is `WORD_SENTINEL`.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, permutations

import regex
lazy from anyascii import anyascii

from redraft.redaction.decoding import DecodedText
from redraft.redaction.phones import get_phone_keys
from redraft.text.contacts import extract_digits, find_emails, find_phone_candidates
from redraft.text.diffs import diff_sequences
from redraft.text.words import (
    UNSPACED_SCRIPTS,
    WORD_SENTINEL,
    apply_edits,
    remove_overlapping_edits,
)

# Korean attaches particles to a name, so its names are matched as substrings too.
_UNSPACED_SCRIPTS = rf"[{UNSPACED_SCRIPTS}\uac00-\ud7af]"
WORD = regex.compile(rf"[\p{{L}}\p{{M}}--{_UNSPACED_SCRIPTS}]++", regex.V1)
UNSPACED_LETTER = regex.compile(rf"[\p{{L}}\p{{M}}&&{_UNSPACED_SCRIPTS}]", regex.V1)
PLACEHOLDER = regex.compile(r"\[(?i:NAME|EMAIL|PHONE|REDACTED)(?:[ _]?\d{1,6})?\]")
_TOKEN = regex.compile(rf"{PLACEHOLDER.pattern}|{WORD.pattern}|\d++|[^\s]|\n", regex.V1)

_NEVER_NAMES = frozenset(
    (
        "mr mrs ms miss mx dr prof professor sir dame dear hi hello jr sr herr frau mme mlle "
        "the he him his she her they them their we us our you your me my it"
    ).split()
)
"""Titles, greetings and pronouns, which a model may replace along with a name or as a name."""
_UNSPACED_TITLE = regex.compile(
    r"^(?:คุณ|นางสาว|นาย|นาง)|(?:さん|さま|くん|ちゃん|様|氏|先生|女士|小姐|님|씨)$"
)
_NAME_PUNCTUATION = frozenset("-‐‑.'’*_\n")
_SENTENCE_ENDS = frozenset('.!?:\n"“#>-*|')
_MAX_NAME_WORDS = 6
_MAX_EXACT_NAME_LENGTH = 30
MIN_STEM_LENGTH = 3
_MIN_USERNAME_LENGTH = 6
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def normalize_word(word: str) -> str:
    """Return `word` without its case and its Latin accents, as in a URL or a username."""
    if word.isascii():
        return word.lower()
    decomposed_word = unicodedata.normalize("NFKD", word).casefold()
    return "".join(
        character for character in decomposed_word if not "\u0300" <= character <= "\u036f"
    )


class RemovedData:
    """The personal data that redacting steps removed. Words are stored normalized."""

    def __init__(self) -> None:
        self.emails: set[str] = set()
        self.phones: set[str] = set()
        """Digits without leading zeros, with and without the country code."""
        self.words: dict[str, bool] = {}
        """Each word of a name, and whether the step removed it only in lower case."""
        self.adjacent_words: dict[str, set[str]] = {}
        """For each word, the other words of the same name. Any pair identifies the name."""
        self.usernames: set[str] = set()
        """Concatenations of a name's words, such as `idanovak` and `inovak`."""
        self.words_by_stem: dict[str, set[str]] = {}
        """The keys of `words`, by their first `MIN_STEM_LENGTH` letters."""
        self.exact_names: set[str] = set()
        """Names that `words` cannot fully match, such as `王小明` and `J.Li`, without spaces."""

    def record_removals(self, input_text: str, output_text: str, format: str = "") -> None:
        """Record the personal data that occurs less often in `output_text` than in `input_text`.

        Names are inferred from the words that the diff of the two texts replaces. `format` is the
        texts' file format, which selects how escapes are decoded.
        """
        if input_text == output_text:
            return
        source, output = _TokenizedText(input_text, format), _TokenizedText(output_text, format)
        self.emails.update(source.email_counts - output.email_counts)
        for digits in source.phone_counts - output.phone_counts:
            self.phones.update(get_phone_keys(source.phones_by_digits[digits]))
        removed_token_counts = Counter(source.tokens) - Counter(output.tokens)
        for start, end, output_start, output_end in diff_sequences(source.tokens, output.tokens):
            replaced_tokens = source.tokens[start:end]
            removed_tokens = [
                token if token in removed_token_counts else "-" for token in replaced_tokens
            ]
            starts_sentence = not start or source.tokens[start - 1] in _SENTENCE_ENDS
            self._add_replacement(
                replaced_tokens,
                removed_tokens,
                output.tokens[output_start:output_end],
                starts_sentence,
            )

    def _add_replacement(
        self,
        replaced_tokens: list[str],
        removed_tokens: list[str],
        added_tokens: list[str],
        starts_sentence: bool,
    ) -> None:
        """Add the names in `replaced_tokens`, which the step replaced with `added_tokens`.

        `removed_tokens` is `replaced_tokens` with a hyphen for each token that the step only moved.
        `starts_sentence` is True if the first replaced token starts a sentence.
        """
        placeholders = [token.upper() for token in added_tokens if PLACEHOLDER.fullmatch(token)]
        has_name_placeholder = any(name[1:6] not in ("EMAIL", "PHONE") for name in placeholders)
        if WORD_SENTINEL in removed_tokens and placeholders and not has_name_placeholder:
            return  # The words are the label of a contact, as in "Tel: 020 7946 0018".
        if has_name_placeholder:
            self.exact_names.update(
                name
                for name in (
                    *_find_unspaced_names(removed_tokens),
                    *_find_irregular_names(replaced_tokens),
                )
                if 1 < len(name) <= _MAX_EXACT_NAME_LENGTH
            )
        # Without a placeholder in its position, a sentence's first word may have been reworded.
        is_first_reworded = starts_sentence and not (
            added_tokens and PLACEHOLDER.fullmatch(added_tokens[0])
        )
        has_capitals = any(token[0].isupper() for token in removed_tokens)
        for name in _find_word_sequences(removed_tokens):
            if has_capitals:
                distinctive_words = [word for word in name if word[0].isupper()]
            else:
                distinctive_words = name if has_name_placeholder else []
            if is_first_reworded and distinctive_words[:1] == removed_tokens[:1]:
                distinctive_words = distinctive_words[1:]
            if distinctive_words:
                self._add_name(name if len(name) <= _MAX_NAME_WORDS else [], distinctive_words)

    def _add_name(self, words: Sequence[str], distinctive_words: Sequence[str]) -> None:
        """Index the name `words`. Only `distinctive_words` match alone, unlike "van" or "de".

        `words` is empty for a run too long to be one name, so no pairs or usernames are indexed.
        """
        for normalize in (normalize_word, _expand_umlauts, _transliterate_word):
            keys = [normalize(word) for word in distinctive_words]
            for key, word in zip(keys, distinctive_words, strict=True):
                if len(key) > 1:
                    self.words[key] = self.words.get(key, True) and word.islower()
                    self.words_by_stem.setdefault(key[:MIN_STEM_LENGTH], set()).add(key)
            # A URL spells "O'Brien" as one word.
            joined_words = [
                normalize(initial + word) for initial, word in pairwise(words) if len(initial) == 1
            ]
            for key, other_key in permutations([*map(normalize, words), *joined_words], 2):
                if (key in keys or other_key in keys) and len(key) > 1 and len(other_key) > 1:
                    self.adjacent_words.setdefault(key, set()).add(other_key)
            if len(words) > 1:
                first_name, last_name = normalize(words[0]), normalize(words[-1])
                usernames = (
                    "".join(map(normalize, words)),
                    first_name + last_name,
                    last_name + first_name,
                    first_name[0] + last_name,
                )
                self.usernames.update(
                    name for name in usernames if len(name) >= _MIN_USERNAME_LENGTH
                )


class _TokenizedText:
    """A text's contacts, and its tokens. Each contact is one token, so it aligns as a unit."""

    def __init__(self, source: str, format: str) -> None:
        text = DecodedText(source, format).text
        email_ranges, phone_ranges = list(find_emails(text)), list(find_phone_candidates(text))
        numbers = [text[start:end] for start, end in phone_ranges]
        digit_strings = [extract_digits(number) for number in numbers]
        self.email_counts = Counter(text[start:end].casefold() for start, end in email_ranges)
        self.phone_counts = Counter(digit_strings)
        # If a number is written in several ways, the international form sorts last.
        self.phones_by_digits = dict(
            sorted(zip(digit_strings, numbers, strict=True), key=lambda pair: "+" in pair[1])
        )
        edits = remove_overlapping_edits(
            (start, end, WORD_SENTINEL) for start, end in sorted([*email_ranges, *phone_ranges])
        )
        self.tokens: list[str] = _TOKEN.findall(apply_edits(text, edits))


def _expand_umlauts(word: str) -> str:
    """Return `word` normalized, with umlauts as digraphs: "Müller" becomes "mueller"."""
    return normalize_word(word.lower().translate(_UMLAUTS))


def _transliterate_word(word: str) -> str:
    """Return `word` in ASCII, unless its script is caseless: Hebrew "David" would be "dvd"."""
    if word.isascii() or word.lower() == word.upper():
        return normalize_word(word)
    return "".join(filter(str.isalpha, anyascii(word).lower())) or normalize_word(word)


def _find_word_sequences(tokens: list[str]) -> Iterator[list[str]]:
    """Yield the words of each run in `tokens` that could be one name, except `_NEVER_NAMES`."""
    tokens = [token for token in tokens if token not in _NAME_PUNCTUATION]
    for is_word, group in groupby(tokens, lambda token: bool(WORD.fullmatch(token))):
        if is_word:
            yield [word for word in group if word.lower() not in _NEVER_NAMES]


def _find_unspaced_names(tokens: list[str]) -> Iterator[str]:
    """Yield each run of `tokens` in a script without spaces, with and without its title."""
    for is_letter, group in groupby(tokens, lambda token: bool(UNSPACED_LETTER.fullmatch(token))):
        if is_letter:
            name = "".join(group)
            yield from (name, _UNSPACED_TITLE.sub("", name))


def _find_irregular_names(tokens: list[str]) -> Iterator[str]:
    """Yield each name with an initial or a word of `_NEVER_NAMES`, as "O'Brien" or "Wei He"."""
    for is_name, group in groupby(
        tokens, lambda token: token[0].isupper() or token in _NAME_PUNCTUATION
    ):
        name_tokens = list(group)
        words = [token.lower() for token in name_tokens if token not in _NAME_PUNCTUATION]
        regular_word_count = sum(len(word) > 1 and word not in _NEVER_NAMES for word in words)
        if is_name and 0 < regular_word_count < len(words):
            yield "".join(name_tokens).strip("".join(_NAME_PUNCTUATION))
