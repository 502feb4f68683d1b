"""The names of the built-in checks, as in the `check` field of a notice or a violation."""

from enum import StrEnum


class CheckName(StrEnum):
    """The name of a built-in check. A member compares, prints and serializes as its value."""

    # Checks of an edit, each defined by a `Check` record in editing/checks/. They run in this
    # order. Only the first finding in a sentence is reported, so broader problems come first.
    CONTACTS = "contacts"
    LANGUAGE = "language"
    UNTRANSLATED = "untranslated"
    REMARK = "remark"
    CUT_OFF = "cut-off"
    TABLE = "table"
    ORDER = "order"
    DROPPED = "dropped"
    INVENTED = "invented"
    REWRITTEN = "rewritten"
    UNRELATED = "unrelated"
    KEEP = "keep"
    CODE = "code"
    SYNTAX = "syntax"
    MAIL = "mail"
    TAGS = "tags"
    MATHS = "maths"
    PLACEHOLDERS = "placeholders"
    FRONT_MATTER = "front matter"
    MARKUP = "markup"
    LINKS = "links"
    QUESTION = "question"
    NUMBERS = "numbers"
    NAMES = "names"
    NEGATION = "negation"
    HEDGE = "hedge"
    CHARACTERS = "characters"

    # Violations of a request's `rules`. Each has the name of the rule's field.
    BANNED = "banned"
    GLOSSARY = "glossary"
    MAX_CHARS = "max_chars"
    MAX_WORDS = "max_words"

    # Reasons to reject a reply before it is compared with its source.
    EMPTY = "empty"
    THINKING = "thinking"
    LENGTH = "length"
    REFUSED = "refused"
    VERDICT = "verdict"

    # Notices about a file.
    FIELDS = "fields"
    CORRECTED = "corrected"
    NOTHING_EDITED = "nothing_edited"


TERM_CHECKS = (CheckName.BANNED, CheckName.GLOSSARY)
LIMIT_CHECKS = (CheckName.MAX_CHARS, CheckName.MAX_WORDS)
