"""A PO catalog whose entries are its existing translations, one for each `msgstr`.

An entry is a text that a model edits separately. Its text has `%` for printf's `%%`, and no
mnemonic marker, such as the `_` in `_Open`. Both are restored when the entry is serialized.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from propcache import cached_property

from redraft.formats.entry_file import EntryFile
from redraft.formats.po.conventions import (
    allows_numbered_arguments,
    detect_mnemonic_marker,
    from_model_text,
    to_model_text,
)
from redraft.formats.po.messages import Message, format_statement, parse_flags, parse_messages
from redraft.protocol.entries import PART_ATTRIBUTE, Entry
from redraft.text.words import Edit, collapse_whitespace

_MAX_QUOTED_MSGID_LENGTH = 40
# In a part of a split catalog, this comment has the properties of the whole file.
_PART_COMMENT = re.compile(rf"#~ {PART_ATTRIBUTE} mnemonic=(?P<marker>[_&]?)(?P<excerpt> excerpt)?")


class MessageForm(NamedTuple):
    """One `msgstr` of a message. Only a plural message has multiple forms."""

    message: Message
    form_index: int
    text: str
    """The translation or, if the form is untranslated, the source text to translate."""


class Catalog(EntryFile):
    """A parsed PO file. An edit changes its `msgstr` statements, and never a `msgid`."""

    has_multiline_blocks = True
    header: Message | None
    messages: list[Message]
    """All messages except the header and obsolete messages."""

    def _parse_entries(self) -> list[Entry]:
        """Return the entries. Set `header`, `messages` and the other attributes of the parse."""
        messages = parse_messages(self.source, self.content_start, self.build_syntax_error)
        self.header = next((message for message in messages if message.is_header), None)
        self.messages = [message for message in messages if not message.is_header]
        self._header_text = self.header.get_text("msgstr") if self.header else ""
        if part_comment := _PART_COMMENT.search(self.source):
            self._mnemonic_marker = part_comment["marker"]
            self.is_partial_file = bool(part_comment["excerpt"])
        else:
            self._mnemonic_marker = detect_mnemonic_marker(self.messages)
        self._forms_by_entry = {
            entry: form
            for message_number, message in enumerate(self.messages, start=1)
            for entry, form in self._build_message_entries(message_number, message)
        }
        self.translated_locations = frozenset(
            entry.location
            for entry, form in self._forms_by_entry.items()
            if form.message.is_translated
        )
        return list(self._forms_by_entry)

    def _build_message_entries(
        self, message_number: int, message: Message
    ) -> Iterator[tuple[Entry, MessageForm]]:
        """Yield an entry and its form for each `msgstr`. `message_number` is 1-based."""
        for form_index, (text, start, end) in enumerate(message.translations):
            source_text = message.get_text("msgid_plural" if form_index else "msgid")
            entry = Entry(
                format_message_location(message_number, message, form_index),
                to_model_text(text, message, self._mnemonic_marker),
                start,
                end,
                allows_numbered_arguments=allows_numbered_arguments(message),
                source_text=to_model_text(source_text, message, self._mnemonic_marker),
            )
            yield entry, MessageForm(message, form_index, text)

    def _to_msgstr(self, entry: Entry, text: str) -> str:
        """Return the value of `msgstr` for `text`, which is the model's edit of `entry`."""
        form = self._forms_by_entry[entry]
        if text == entry.text:
            return form.text
        return from_model_text(text, form.text, form.message, self._mnemonic_marker)

    def _serialize_entry(self, entry: Entry, text: str) -> str:
        """Return the whole `msgstr` statement for `text`, including its keyword."""
        form = self._forms_by_entry[entry]
        keyword = f"msgstr[{form.form_index}]" if form.message.is_plural else "msgstr"
        return format_statement(keyword, self._to_msgstr(entry, text), self.line_ending)

    def _build_edits(self, texts: Mapping[Entry, str]) -> list[Edit]:
        """Return the edits of the changed entries, and of the charset if they require UTF-8."""
        return self._add_header_edits(super()._build_edits(texts), self._header_text)

    def _add_header_edits(self, edits: list[Edit], header_text: str) -> list[Edit]:
        """Return `edits` and the edits that set the header's `msgstr` to `header_text`.

        A missing header is inserted, unless `header_text` is empty. If `edits` add non-ASCII text
        to an ASCII file, the charset in `header_text` is replaced by UTF-8.
        """
        # An ASCII file may declare any charset. Non-ASCII edits require UTF-8.
        if self.source.isascii() and not all(text.isascii() for _, _, text in edits):
            header_text = re.sub(r"(?i)charset=[\w-]+", "charset=UTF-8", header_text)
        if header_text == self._header_text:
            return edits
        if self.header:
            return [*edits, *self._build_translation_edits(self.header, {0: header_text})]
        lines = ['msgid ""', format_statement("msgstr", header_text, self.line_ending), "", ""]
        return [*edits, (self.content_start, self.content_start, self.line_ending.join(lines))]

    def _build_translation_edits(
        self, message: Message, texts_by_form_index: dict[int, str]
    ) -> list[Edit]:
        """Return the edits that set all translations of `message` to `texts_by_form_index`.

        The edits also remove the message's `fuzzy` flag and `#|` comments.
        """
        if message.is_plural:
            statements = [
                (f"msgstr[{index}]", texts_by_form_index[index])
                for index in sorted(texts_by_form_index)
            ]
        else:
            statements = [("msgstr", texts_by_form_index.get(0, ""))]
        source = self.line_ending.join(
            format_statement(keyword, text, self.line_ending) for keyword, text in statements
        )
        edit = (message.translations[0].start, message.end, source)
        return [*self._build_fuzzy_removal_edits(message), edit]

    def _build_fuzzy_removal_edits(self, message: Message) -> Iterator[Edit]:
        """Yield the edits that remove the `#|` comments and the `fuzzy` flag of `message`.

        gettext ignores a message that has the flag.
        """
        for comment in message.comments:
            flags = parse_flags(comment.text)
            if "fuzzy" in flags or comment.text.startswith("#|"):
                other_flags = ", ".join(flag for flag in flags if flag != "fuzzy")
                line = f"{comment.text[:2]} {other_flags}{self.line_ending}" if other_flags else ""
                yield comment.start, comment.end, line

    @property
    def editable_ranges(self) -> Sequence[Entry]:
        """One range for each message, because a translation can change its number of forms."""
        return [
            Entry(format_message_location(message_number, message), "", message.start, message.end)
            for message_number, message in enumerate(self.messages, start=1)
        ]

    @cached_property
    def prose(self) -> str:
        """The `msgid` of every message, separated by blank lines."""
        return "\n\n".join(message.get_text("msgid").strip() for message in self.messages)


def format_message_location(
    message_number: int, message: Message, form_index: int | None = None
) -> str:
    """Return a location such as `message 3 “%d file”, form 1`."""
    msgid = collapse_whitespace(message.get_text("msgid"))
    if len(msgid) > _MAX_QUOTED_MSGID_LENGTH:
        msgid = f"{msgid[:_MAX_QUOTED_MSGID_LENGTH]}…"
    location = f"message {message_number} “{msgid}”"
    if message.is_plural and form_index is not None:
        return f"{location}, form {form_index}"
    return location
