"""The built-in `document` app, with which a user edits one text by chatting.

The actions' names, parameters, docstrings, results and error messages are part of the model's
prompt. Each undo entry in `Context.notes` is `[start, end, previous text]`.
"""

import re

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from redraft.agent.app import App, Context, truncate_text
from redraft.text.words import UNSPACED_SCRIPTS, detect_line_ending

_MAX_FULL_VIEW_CHARS = 2500
_MAX_PAGE_CHARS = 3000
_MAX_PAGE_LINES = 100
_MAX_LISTED_MATCHES = 15
_MATCH_CONTEXT_CHARS = 60
_MAX_ADDED_CHARS = 4_000_000
_MAX_UNDO_ENTRIES = 20
_MAX_UNDO_CHARS = 4_000_000
_SPACED_SCRIPT_CHAR = re.compile(rf"[^\s{UNSPACED_SCRIPTS}\u3000-\u303f\uff00-\uffef]")
"""A character after which a new word needs a space. The two ranges are CJK punctuation."""


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = ""


def _describe_document(document: Document) -> str:
    """Return the full text of a short `document`, or a long document's prefix and headings."""
    text = document.text
    if len(text) <= _MAX_FULL_VIEW_CHARS:
        return f"a document that reads {to_json(text).decode()}"
    lines = text.split("\n")
    headings = [
        f"{line_number}: {line[:80]}"
        for line_number, line in enumerate(lines, start=1)
        if re.match(r"#+ ", line)
    ]
    introduction = f"The document has {len(lines)} lines. Use find and read to see it."
    return "\n".join([introduction, "It begins:", text[:300], "Its headings, by line:", *headings])


app = App(
    "document",
    Document,
    role="You edit one document for the user.",
    info="Use replace, insert or delete for an exact change, and rewrite for a change of style.",
    view=_describe_document,
    text=lambda document: document.text,
)


@app.action
def read(document: Document, line: int = 1, skip: int = 0) -> str:
    """Read a page of the document.

    Args:
        line: The line to start at.
        skip: Characters to skip from there, to read on in a very long line.
    """
    start = _find_line_start(document.text, line) + max(0, skip)
    first_line_number = document.text.count("\n", 0, start) + 1
    lines = document.text[start : start + _MAX_PAGE_CHARS].split("\n")[:_MAX_PAGE_LINES]
    return "\n".join(
        f"{line_number}: {text}" for line_number, text in enumerate(lines, first_line_number)
    )


@app.action
def find(document: Document, text: str) -> str:
    """Find where a text occurs, in any case."""
    _check_not_empty(text)
    matches = list(re.finditer(re.escape(text), document.text, re.IGNORECASE))
    lines = [f"{len(matches)} found."]
    for match in matches[:_MAX_LISTED_MATCHES]:
        line_number = document.text.count("\n", 0, match.start()) + 1
        excerpt_start = max(0, match.start() - _MATCH_CONTEXT_CHARS)
        excerpt = document.text[excerpt_start : match.end() + _MATCH_CONTEXT_CHARS]
        lines.append(f"line {line_number}: {truncate_text(excerpt, 200)}")
    return "\n".join(lines)


@app.action
def replace(document: Document, context: Context, old: str, new: str, all: bool = False) -> str:
    """Replace an exact text with another.

    Args:
        all: Replace every occurrence.
    """
    old, new = _match_line_endings(document, old), _match_line_endings(document, new)
    start = _find_substring(document.text, old, must_be_unique=not all)
    end = document.text.rindex(old) + len(old)
    occurrence_count = document.text.count(old)
    if occurrence_count * len(new) > _MAX_ADDED_CHARS:
        raise ValueError(f"that would add more than {_MAX_ADDED_CHARS} characters")
    _replace_range(document, context, start, end, document.text[start:end].replace(old, new))
    return f"Replaced {occurrence_count}."


@app.action
def insert(document: Document, context: Context, text: str, after: str = "") -> str:
    """Add a text.

    Args:
        after: The exact text to put it after. Leave it out to add a paragraph at the end.
    """
    if after := _match_line_endings(document, after):
        offset = _find_substring(document.text, after) + len(after)
        if text[:1].isalnum() and _SPACED_SCRIPT_CHAR.match(after[-1]):
            text = " " + text
    else:
        offset = len(document.text.rstrip())
        separator = "\n\n" if offset else ""
        text = separator + text.strip("\n")
    _check_not_empty(text)
    _replace_range(document, context, offset, offset, _match_line_endings(document, text))
    return "Inserted."


@app.action
def delete(document: Document, context: Context, text: str) -> str:
    """Remove an exact text."""
    text = _match_line_endings(document, text)
    start = _find_substring(document.text, text)
    _replace_range(document, context, start, start + len(text), "")
    return "Deleted."


@app.action(timeout=None)
async def rewrite(
    document: Document,
    context: Context,
    instruction: str = "proofread",
    first_line: int = 1,
    last_line: int = 0,
) -> str:
    """Rewrite the document, or some of its lines, as an instruction says.

    Args:
        instruction: Such as "proofread", "shorten" or "make it friendlier".
        last_line: Leave it out to go to the end.
    """
    text = document.text
    start = _find_line_start(text, first_line)
    end = _find_line_start(text, last_line + 1) if 0 < last_line <= text.count("\n") else len(text)
    _check_not_empty(text[start:end])
    edited_text = await context.edit(text, instruction, (start, end))
    _replace_range(document, context, start, end, edited_text)
    return "Rewritten." if edited_text != text[start:end] else "Nothing needed changing."


@app.action
def undo(document: Document, context: Context) -> str:
    """Take back the last change."""
    if not context.notes.get("undo"):
        raise ValueError("there is nothing to undo")
    start, end, previous_text = context.notes["undo"].pop()
    document.text = document.text[:start] + previous_text + document.text[end:]
    return "Undone."


def _replace_range(
    document: Document, context: Context, start: int, end: int, replacement: str
) -> None:
    """Replace `document.text[start:end]`, and push the change onto the bounded undo stack."""
    previous_text = document.text[start:end]
    if previous_text == replacement:
        return
    undo_stack = context.notes.setdefault("undo", [])
    undo_stack.append([start, start + len(replacement), previous_text])
    while (
        len(undo_stack) > _MAX_UNDO_ENTRIES
        or sum(len(text) for _, _, text in undo_stack) > _MAX_UNDO_CHARS
    ):
        del undo_stack[0]
    document.text = document.text[:start] + replacement + document.text[end:]


def _find_substring(text: str, substring: str, *, must_be_unique: bool = True) -> int:
    """Return the first offset of `substring` in `text`.

    Raises ValueError if `substring` is empty or absent, or is repeated despite `must_be_unique`.
    """
    _check_not_empty(substring)
    occurrence_count = text.count(substring)
    if occurrence_count == 0:
        raise ValueError("the document does not hold that exact text")
    if occurrence_count > 1 and must_be_unique:
        raise ValueError(
            f"that text occurs {occurrence_count} times; give more of the words around it"
        )
    return text.index(substring)


def _find_line_start(text: str, line_number: int) -> int:
    """Return the offset of a line, counting from 1. Raises ValueError if out of range."""
    line_number = max(1, line_number)  # Models often count from 0.
    if line_number > (line_count := text.count("\n") + 1):
        raise ValueError(f"the document has lines 1 to {line_count}")
    return len(text) - len(text.split("\n", line_number - 1)[-1])


def _match_line_endings(document: Document, text: str) -> str:
    """Return `text` with the document's line endings, because models always write LF.

    With mixed line endings, the variant of `text` that occurs in the document is used.
    """
    crlf_text = re.sub(r"\r?\n", "\r\n", text)
    is_crlf = detect_line_ending(document.text) == "\r\n"
    preferred_text, alternative_text = (crlf_text, text) if is_crlf else (text, crlf_text)
    if preferred_text not in document.text and alternative_text in document.text:
        return alternative_text
    return preferred_text


def _check_not_empty(text: str) -> None:
    if not text:
        raise ValueError("the text is empty")
