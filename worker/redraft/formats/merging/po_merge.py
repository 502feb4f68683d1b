"""Merges the translations of an earlier PO output into a newer template, as `msgmerge` does."""

import re

from redraft.formats.entry_file import EntryFile
from redraft.formats.po.catalog import Catalog
from redraft.formats.po.messages import FLAG_PREFIXES, Message
from redraft.text.words import apply_edits, normalize_newlines

_EXTRACTED_COMMENT_PREFIXES = ("#.", "#:")
_PREVIOUS_MSGID_PREFIX = "#|"
_GENERATED_COMMENT_PREFIXES = (*_EXTRACTED_COMMENT_PREFIXES, *FLAG_PREFIXES, _PREVIOUS_MSGID_PREFIX)
# Group 1 consumes all other comments, so that no comment is scanned twice.
_OBSOLETE_MESSAGE = re.compile(r"(?m)^(?:#(?!~).*+\n)*+(?:#~.*+\n?)++\n?|^((?:#.*+\n)++)")


def merge_translations(source_catalog: Catalog, output_file: EntryFile) -> str:
    """Return the text of `source_catalog`, with the header and translations of `output_file`.

    A message that the template no longer has is marked obsolete. It is restored if a later
    template has it again.

    `source_catalog` is the template. An obsolete message is omitted if it has neither a translation
    nor a translator comment.
    """
    template = Catalog(_OBSOLETE_MESSAGE.sub(r"\1", normalize_newlines(source_catalog.source)))
    previous_catalog = Catalog(_uncomment_obsolete_messages(normalize_newlines(output_file.source)))
    unmatched_messages: dict[tuple[str, str], Message] = {}
    for message in previous_catalog.messages:
        unmatched_messages.setdefault(message.key, message)
    edits = []
    if previous_catalog.header:
        header = _get_message_source(previous_catalog, previous_catalog.header)
        if template.header:
            edits.append((template.header.start, template.header.end, header))
        else:
            edits.append((template.content_start, template.content_start, f"{header}\n\n"))
    for message in template.messages:
        if old_message := unmatched_messages.pop(message.key, None):
            merged_source = _merge_message(template, message, previous_catalog, old_message)
            edits.append((message.start, message.end, merged_source))
    obsolete_messages = [
        _mark_obsolete(_get_message_source(previous_catalog, message))
        for message in unmatched_messages.values()
        if _has_translation(message)
        or any(comment.text.startswith("# ") for comment in message.comments)
    ]
    text = "\n\n".join([apply_edits(template.source, edits).rstrip(), *obsolete_messages]) + "\n"
    return text.replace("\n", output_file.line_ending)


def _merge_message(
    template: Catalog, new_message: Message, previous_catalog: Catalog, old_message: Message
) -> str:
    """Return the source of the merged message.

    The source texts, extracted comments and flags other than `fuzzy` are from `new_message`, which
    is in `template`. All other parts are from `old_message`, which is in `previous_catalog`. If
    only one of the two is plural, the translations are from `new_message`, and a finished old
    translation becomes a comment.
    """
    if not _has_translation(old_message) and not old_message.comments:
        return _get_message_source(template, new_message)
    old_comments = [comment.text for comment in old_message.comments]
    new_comments = [comment.text for comment in new_message.comments]
    lines = [text for text in old_comments if not text.startswith(_GENERATED_COMMENT_PREFIXES)]
    translations = previous_catalog.source[old_message.translations[0].start : old_message.end]
    if old_message.is_plural != new_message.is_plural:
        # The old forms are invalid now, but a translator can reuse them.
        if old_message.is_translated:
            lines += (f"# {line}" for line in translations.split("\n"))
        translations = template.source[new_message.translations[0].start : new_message.end]
    lines += (text for text in new_comments if text.startswith(_EXTRACTED_COMMENT_PREFIXES))
    flags = [flag for flag in new_message.flags if flag != "fuzzy"]
    if old_message.is_fuzzy:
        flags.insert(0, "fuzzy")
    if flags:
        lines.append(f"#, {', '.join(flags)}")
    lines += (text for text in old_comments if text.startswith(_PREVIOUS_MSGID_PREFIX))
    first_statement = next(iter(new_message.statements.values()))
    source_statements = template.source[first_statement.start : new_message.translations[0].start]
    return "\n".join([*lines, source_statements + translations])


def _has_translation(message: Message) -> bool:
    """Return whether any `msgstr` has text, even if the message is fuzzy or incomplete."""
    return any(statement.text for statement in message.translations)


def _uncomment_obsolete_messages(text: str) -> str:
    return re.sub(r"(?m)^#~ ?", "", re.sub(r"(?m)^#~\|", "#|", text))


def _mark_obsolete(message_source: str) -> str:
    return re.sub(r"(?m)^(?!#)", "#~ ", message_source).replace("\n#|", "\n#~|")


def _get_message_source(catalog: Catalog, message: Message) -> str:
    return catalog.source[message.start : message.end]
