"""Patterns for the English words that mark negation, uncertainty (hedges) and questions."""

import re
from functools import lru_cache

_AUXILIARIES = (
    "am is are was were do does did have has had can could will would shall should may might must"
).split()
_ANY_AUXILIARY = "|".join(_AUXILIARIES)
_NEGATION = re.compile(
    r"\b(?=n|[a-z]++(?:(?<=t)| ?['’`´]t))"  # A lookahead that rejects most words quickly.
    r"(?:not|no|never|none|nothing|nobody|nowhere|neither|nor|without|[a-z]+nnot|noone"
    r"|[a-z]+ ?['’`´]t|(?:ca|wo|do|does|did|is|are|was|were|has|have|had|[cw]ould|should)nt)\b",
    re.IGNORECASE,
)
# Words that can paraphrase a negation, as "lacks" does for "does not have".
_NEGATIVE_WORD = re.compile(
    r"\b(?:\w+less(?:ly)?|(?:lack|fail|avoid|refrain|refus|declin|den[yi]|stop|prevent|prohibit|absen"
    r"|miss|ceas|exclu)\w*|un(?:\w*able|aware|less|til)|few|little|hardly|rarely|seldom|barely|only"
    r"|instead|rather|except|free)\b"
)
_NEGATIVE_PREFIX = re.compile(r"\b(?:un|non-?|dis|i[nmlr])(?P<stem>\w{4})")
_CONDITION = re.compile(r"\b(?:until|unless|without|if|before|than)\b")
_STRONG_HEDGES = "may|might|perhaps|maybe|possibly|probably|likely|allegedly|reportedly|apparently"
_STRONG_HEDGE = re.compile(rf"\b(?:{_STRONG_HEDGES}|(?-i:Maybe|Perhaps))\b")
_ANY_HEDGE = re.compile(
    rf"\b(?:{_STRONG_HEDGES}|c(?:an|ould)|would|should|if|possib\w+|probab\w+|potential\w*|seem\w*"
    r"|appear\w*|think|believ\w+|hop\w+|chance|risk|allow\w*|permit\w*|said|alleged|unlikely)\b",
    re.IGNORECASE,
)
_QUESTION_WORDS = "what|who|whom|whose|where|when|why|how(?: \\w+)?|which"
_QUESTION_WORD = re.compile(rf"\b(?:{_QUESTION_WORDS})\b", re.IGNORECASE)
_QUESTION_START = re.compile(
    rf"\W*(?:{_QUESTION_WORDS})(?:['’]s| (?:{_ANY_AUXILIARY}))\b", re.IGNORECASE
)
_AUXILIARY_START = re.compile(rf"\W*(?:{_ANY_AUXILIARY})(?:n['’]?t)?\b", re.IGNORECASE)

find_negations = _NEGATION.findall
"""Return the words of a text such as "not", "never" and "isn't"."""
find_hedges = _STRONG_HEDGE.finditer
"""Yield a match for each word that clearly makes a statement uncertain, such as "may"."""
is_hedged = _ANY_HEDGE.search
"""Match if a text has a hedge, or a weaker word that can paraphrase a hedge, such as "seems"."""
has_condition = _CONDITION.search
"""Match if a text has a word such as "unless", which lets a paraphrase invert a negation."""
has_question_word = _QUESTION_WORD.search
"""Match if a text has a word such as "what" or "why" in any position."""
starts_with_question = _QUESTION_START.match
"""Match if a text starts with a question word and an auxiliary verb, as in "What is"."""
starts_with_auxiliary = _AUXILIARY_START.match
"""Match if a text starts with an auxiliary verb, as the yes/no question "Can you" does."""


def has_implied_negation(text: str, negated_text: str) -> bool:
    """Return whether `text` has a new negative word that can replace a negation of `negated_text`.

    An example is "unhappy" for "not happy". Both texts must be in lower case.
    """
    if set(_NEGATIVE_WORD.findall(text)) - set(_NEGATIVE_WORD.findall(negated_text)):
        return True
    return any(
        re.search(rf"\b{match['stem']}", negated_text)
        for match in _NEGATIVE_PREFIX.finditer(text)
        if match[0] not in negated_text
    )


def extract_content_prefixes(text: str) -> list[str]:
    """Return the first three letters of each word except negations, auxiliaries, "a" and "an"."""
    words = re.findall(r"[a-z]+", _NEGATION.sub(" ", text).lower())
    return [word[:3] for word in words if word not in _AUXILIARIES and word not in ("a", "an")]


@lru_cache(maxsize=1024)
def is_meaning_sensitive(word: str) -> bool:
    """Return whether `word` is a negation, a hedge, a question word or the sign of a number."""
    return word == "minus" or bool(
        find_negations(word) or is_hedged(word) or has_question_word(word)
    )
