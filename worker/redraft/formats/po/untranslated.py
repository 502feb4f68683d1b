"""A PO catalog to be translated. Its entries are the source texts of its untranslated forms.

An entry is a text that a model translates separately. A form is one `msgstr` of a message, and only
a plural message has several. Every form of a fuzzy message counts as untranslated. `target_locale`
is the locale to translate into, or "" if it is unknown.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby

from propcache import cached_property

from redraft.formats.markup.plain import find_plain_spans
from redraft.formats.po.catalog import Catalog, MessageForm, format_message_location
from redraft.formats.po.conventions import allows_numbered_arguments, to_model_text
from redraft.formats.po.header import (
    get_header_field,
    get_plural_forms,
    group_counts_by_form,
    set_header_field,
)
from redraft.formats.po.messages import Message
from redraft.protocol.entries import Entry
from redraft.protocol.errors import InvalidRequest
from redraft.text.language import get_english_name, resolve_language_code
from redraft.text.words import Edit

_FRACTIONAL_COUNT = 1.5
"""The example count for a plural form that no integer selects."""


class UntranslatedCatalog(Catalog):
    """A catalog to translate. `serialize` adds the missing translations and header fields."""

    has_source_entries = True
    target_locale: str

    def _parse_entries(self) -> list[Entry]:
        """Return the entries. Reject a catalog that has translations into another language."""
        entries = super()._parse_entries()
        if self._has_other_language:
            self._check_existing_translations()
        return entries

    def _build_message_entries(
        self, message_number: int, message: Message
    ) -> Iterator[tuple[Entry, MessageForm]]:
        """Yield an entry for each untranslated form. Each entry's range covers all of `message`."""
        for form, hint in self._find_untranslated_forms(message):
            location = format_message_location(message_number, message, form.form_index)
            text = to_model_text(form.text, message, self._mnemonic_marker)
            hints = "; ".join(filter(None, [_get_translator_notes(message), hint]))
            entry = Entry(
                location,
                text,
                message.start,
                message.end,
                context=hints,
                source_text=text,
                allows_numbered_arguments=allows_numbered_arguments(message),
            )
            yield entry, form

    def _find_untranslated_forms(self, message: Message) -> Iterator[tuple[MessageForm, str]]:
        """Yield each untranslated form of `message`, with a hint for the model.

        The hint gives an example count for a plural form, and is "" for a singular message. Raise
        `InvalidRequest` for a plural message if the target's plural rule is unknown.
        """
        if message.is_translated:
            return
        singular_text, plural_text = message.get_text("msgid"), message.get_text("msgid_plural")
        if not message.is_plural:
            yield MessageForm(message, 0, singular_text), ""
            return
        if not self._counts_by_form:
            raise self.build_syntax_error(
                message.start,
                "the target language's plural forms are unknown; add Plural-Forms to the header",
            )
        for form_index, counts in enumerate(self._counts_by_form):
            if form_index in _get_translated_forms(message):
                continue
            uses_singular = _should_translate_singular(counts, singular_text, plural_text)
            example_counts = (count for count in counts if uses_singular or count != 1)
            count = next(example_counts, _FRACTIONAL_COUNT)
            hint = f"the count is {count}, so use the form that follows that number"
            source_text = singular_text if uses_singular or not plural_text.strip() else plural_text
            yield MessageForm(message, form_index, source_text), hint

    @cached_property
    def _header_language(self) -> str:
        return get_header_field(self._header_text, "Language")

    @cached_property
    def _has_other_language(self) -> bool:
        """Whether the header names a known language that differs from `target_locale`."""
        language = resolve_language_code(self._header_language.partition("@")[0])
        if not (self.target_locale and language):
            return False
        return language != resolve_language_code(self.target_locale)

    @cached_property
    def _plural_forms(self) -> str:
        """The header's `Plural-Forms` if valid and applicable, or else the locale's default."""
        header_rule = get_header_field(self._header_text, "Plural-Forms")
        is_in_use = any(message.is_translated and message.is_plural for message in self.messages)
        is_for_target = self._header_language and not self._has_other_language
        is_applicable = is_for_target or is_in_use or not self.target_locale
        if is_applicable and group_counts_by_form(header_rule):
            return header_rule
        return get_plural_forms(self.target_locale)

    @cached_property
    def _counts_by_form(self) -> list[list[int]]:
        """For each plural form, the sample counts that select it. Empty if no rule is known."""
        return group_counts_by_form(self._plural_forms)

    def _check_existing_translations(self) -> None:
        """Raise `InvalidRequest` if the catalog has translations into another language.

        If every translation equals its `msgid`, set `warnings` instead.
        """
        translated_messages = [message for message in self.messages if message.is_translated]
        header_language = get_english_name(self._header_language)
        target_language = get_english_name(self.target_locale)
        if any(
            message.translations[0].text != message.get_text("msgid")
            for message in translated_messages
        ):
            raise InvalidRequest(
                f"the catalogue already has {header_language} translations, so it cannot be "
                f"translated into {target_language}; translate its template (.pot) instead"
            )
        if translated_messages:
            self.warnings = [
                f"{len(translated_messages)} messages were not translated, because each msgstr is "
                f"a copy of its {header_language} msgid; clear the msgstr to translate a message"
            ]

    def _build_edits(self, texts: Mapping[Entry, str]) -> list[Edit]:
        """Return the edits of the header, and of each message whose entries are all in `texts`."""
        edits: list[Edit] = []
        for message, group in groupby(
            self.entries, lambda entry: self._forms_by_entry[entry].message
        ):
            entries = list(group)
            if all(entry in texts for entry in entries):
                texts_by_form_index = _get_translated_forms(message) | {
                    self._forms_by_entry[entry].form_index: self._to_msgstr(entry, texts[entry])
                    for entry in entries
                }
                edits += self._build_translation_edits(message, texts_by_form_index)
        return self._add_header_edits(edits, self._build_header_text()) if edits else []

    def _build_header_text(self) -> str:
        """Return the header with its charset, `Language` and `Plural-Forms` set for the target."""
        header = self._header_text.replace("charset=CHARSET", "charset=UTF-8")
        header = header or "Content-Type: text/plain; charset=UTF-8\n"
        if self.target_locale and (self._has_other_language or not self._header_language):
            header = set_header_field(header, "Language", self.target_locale)
        header_rule = get_header_field(header, "Plural-Forms")
        needs_rule = header_rule or any(message.is_plural for message in self.messages)
        if needs_rule and self._plural_forms not in ("", header_rule):
            header = set_header_field(header, "Plural-Forms", self._plural_forms)
        return header


def _should_translate_singular(counts: list[int], singular_text: str, plural_text: str) -> bool:
    """Return whether the form for `counts` translates `singular_text`, not `plural_text`.

    `counts` are the sample counts that select the form.
    """
    if 1 not in counts or 2 in counts:
        return False
    # In Russian, 21 has the same form as 1, and "One file" has no placeholder for that count.
    return counts == [1] or _count_placeholders(singular_text) == _count_placeholders(plural_text)


def _get_translated_forms(message: Message) -> dict[int, str]:
    """Return the non-empty translations by form index, or {} if `message` is fuzzy.

    A plural message may be partially translated. Its existing translations are preserved.
    """
    if message.is_fuzzy:
        return {}
    return {index: form.text for index, form in enumerate(message.translations) if form.text}


def _get_translator_notes(message: Message) -> str:
    """Return the message's `msgctxt` and its `#.` comments."""
    notes = (text[2:].strip() for text, _, _ in message.comments if text.startswith("#."))
    return " ".join(filter(None, [message.get_text("msgctxt"), *notes]))


def _count_placeholders(text: str) -> int:
    return sum(span.kind == "placeholders" for span in find_plain_spans(text))
