"""Reads and writes the fields of a PO header, and evaluates its `Plural-Forms` rule."""

import gettext
import re

lazy from babel import UnknownLocaleError
lazy from babel.messages.plurals import get_plural

_PLURAL_FORMS = re.compile(
    r"nplurals\s*=\s*(?P<form_count>[1-9])\s*;\s*plural\s*=(?P<expression>[^;]+)"
)
# Every language's rule selects each of its forms for at least one sample count.
_SAMPLE_COUNTS = (*range(1, 201), 0, 1_000_000)


def get_header_field(header: str, name: str) -> str:
    """Return the value of the field `name`, or "" if `header` has no such field."""
    match = re.search(rf"(?im)^{name}:(.*)", header)
    return match[1].strip() if match else ""


def set_header_field(header: str, name: str, value: str) -> str:
    """Return `header` with the field `name` replaced or appended."""
    updated_header, replacement_count = re.subn(
        rf"(?im)^{name}:.*", lambda _: f"{name}: {value}", header
    )
    return updated_header if replacement_count else f"{header.rstrip()}\n{name}: {value}\n".lstrip()


def get_plural_forms(locale: str) -> str:
    """Return the standard `Plural-Forms` value for `locale`, or "" if the locale is unknown."""
    try:
        return get_plural(locale).plural_forms if locale else ""
    except UnknownLocaleError, ValueError:
        return ""


def group_counts_by_form(plural_forms: str) -> list[list[int]]:
    """Return the sample counts that select each form, or [] if `plural_forms` is invalid.

    Item `i` of the result has the values of `_SAMPLE_COUNTS` for which `msgstr[i]` is used.
    """
    if not (rule := _PLURAL_FORMS.search(plural_forms)):
        return []
    try:
        select_form = gettext.c2py(rule["expression"])
        forms_by_count = {count: select_form(count) for count in _SAMPLE_COUNTS}
    except ValueError, ArithmeticError:
        return []
    return [
        [count for count, form in forms_by_count.items() if form == form_index]
        for form_index in range(int(rule["form_count"]))
    ]
