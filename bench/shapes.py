"""Generated texts that are valid but expensive to parse, split, compare or check."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from tests.support.word import build_docx, build_paragraph, build_text_run

FORMATS = ("markdown", "html", "plain", "json", "csv", "po", "srt", "vtt", "docx")
SENTENCE = "Then teh cat sat on teh mat. "
TextGenerator = Callable[[int], str]
"""Returns a text whose approximate size in bytes is the argument."""


def repeat_unit(unit: str, prefix: str = "", suffix: str = "") -> TextGenerator:
    """Repeat `unit`, with each `@n` in it replaced by the number of the repetition."""

    def generate_text(size_bytes: int) -> str:
        if "@n" not in unit:
            return prefix + unit * (size_bytes // len(unit.encode())) + suffix
        units = []
        for number in count():
            units.append(unit.replace("@n", str(number)))
            if (size_bytes := size_bytes - len(units[-1].encode())) <= 0:
                return prefix + "".join(units) + suffix

    return generate_text


def nest_content(prefix: str, suffix: str, content: str = SENTENCE) -> TextGenerator:
    def generate_text(size_bytes: int) -> str:
        depth = size_bytes // len((prefix + suffix).encode())
        return prefix * depth + content + suffix * depth

    return generate_text


def generate_wide_table(size_bytes: int) -> str:
    """Return tables of 500 columns whose rows have one cell, so that a parser must pad them."""
    return repeat_unit("|a" * 500 + "\n" + "|-" * 500 + "\n" + "teh\n" * 500 + "\n")(size_bytes)


def generate_nested_list(size_bytes: int) -> str:
    items = "".join(f"{'  ' * depth}- teh cat\n" for depth in range(150))
    return repeat_unit(items)(size_bytes)


def embed_text(text: str, format: str) -> str | bytes:
    """Return a file in `format` whose only paragraph, entry or cue is `text`."""
    match format:
        case "json":
            return json.dumps({"text": text}, ensure_ascii=False)
        case "csv":
            csv.writer(output := io.StringIO()).writerows([["id", "text"], [1, text]])
            return output.getvalue()
        case "po":
            return f'msgid "source"\nmsgstr {json.dumps(text, ensure_ascii=False)}\n'
        case "srt" | "vtt":
            header = "WEBVTT\n\n" if format == "vtt" else ""
            lines = "\n".join(line for line in text.splitlines() if line.strip())
            return f"{header}1\n00:00:01.000 --> 00:00:02.000\n{lines}\n"
        case "docx":
            return build_docx(build_paragraph(build_text_run(text)))
    return text


@dataclass(frozen=True)
class Shape:
    """A pathological input: its generator, its worst-case `format` and the `step` to run."""

    format: str
    generate_text: TextGenerator
    step: str = "proofread"
    is_whole_file: bool = False
    """Whether `generate_text` returns a whole file in `format`, and not text for any format."""

    def build(self, size_bytes: int, format: str) -> str | bytes:
        """Return a file with about `size_bytes` bytes of text, or of XML for a whole Word file."""
        if self.is_whole_file:
            text = self.generate_text(size_bytes)
            return build_docx(text) if format == "docx" else text
        if format != "docx":  # Escapes count towards the size.
            sample = self.generate_text(50_000)
            size_bytes = (
                size_bytes * len(sample.encode()) // len(embed_text(sample, format).encode())
            )
        text = f"{SENTENCE}\n\n{self.generate_text(size_bytes)}\n\n{SENTENCE}"
        if format == "po" and self.step == _TRANSLATE:  # Only an empty msgstr is translated.
            return f'msgid {json.dumps(text, ensure_ascii=False)}\nmsgstr ""\n'
        return embed_text(text, format)


def _build_file_shape(format: str, generate_text: TextGenerator, step: str = "proofread") -> Shape:
    return Shape(format, generate_text, step, is_whole_file=True)


_TRANSLATE = "translate:German"
_CUE = "@n\n00:00:01.000 --> 00:00:02.000\n"
_RUN = "<w:r><w:t>teh </w:t></w:r>"
SHAPES = {
    # Repetitions of one character
    "backticks": Shape("markdown", repeat_unit("`", "teh ")),
    "backslashes": Shape("markdown", repeat_unit("\\", "teh ")),
    "asterisks": Shape("markdown", repeat_unit("*", "teh ")),
    "underscores": Shape("markdown", repeat_unit("_", "teh ")),
    "tildes": Shape("markdown", repeat_unit("~", "teh ")),
    "pipes": Shape("markdown", repeat_unit("|", "teh ")),
    "quotes": Shape("json", repeat_unit('"', "teh ")),
    "apostrophes": Shape("csv", repeat_unit("'", "teh ")),
    "full_stops": Shape("plain", repeat_unit(".", "teh")),
    "question_marks": Shape("srt", repeat_unit("?!", "teh")),
    "hyphens": Shape("vtt", repeat_unit("-", "teh ")),
    "percent_signs": Shape("po", repeat_unit("%", "teh ")),
    "dollar_signs": Shape("markdown", repeat_unit("$", "teh ")),
    "ampersands": Shape("html", repeat_unit("&", "teh ")),
    "spaces": Shape("markdown", repeat_unit(" ", "teh", "cat")),
    "line_feeds": Shape("plain", repeat_unit("\n", "teh", "cat")),
    # Unclosed and nested syntax
    "open_brackets": Shape("markdown", repeat_unit("[", "teh ")),
    "open_links": Shape("markdown", repeat_unit("[teh cat](")),
    "open_braces": Shape("plain", repeat_unit("{", "teh ")),
    "open_tags": Shape("html", repeat_unit('<a title="teh ')),
    "open_comments": Shape("markdown", repeat_unit("<!-- teh cat sat ")),
    "open_environments": Shape("markdown", repeat_unit("\\begin{e@n} teh cat ")),
    "nested_quotes": Shape("markdown", nest_content(">", "")),
    "nested_lists": Shape("markdown", generate_nested_list),
    "nested_emphasis": Shape("markdown", nest_content("*teh _cat ", " sat_ on*")),
    "nested_elements": Shape("html", nest_content('<span title="a">', "</span>")),
    "nested_plurals": Shape("json", nest_content("{n, plural, other {", "}}")),
    "nested_front_matter": _build_file_shape(
        "markdown", repeat_unit("[", "---\ntitle: ", f"\n---\n{SENTENCE}")
    ),
    # Very many small constructs
    "code_spans": Shape("markdown", repeat_unit("teh `value_@n` cat sat. ")),
    "headings": Shape(
        "markdown", repeat_unit("# teh cat @n sat\n\n[On teh mat](#teh-cat-@n-sat)\n\n")
    ),
    "references": Shape("markdown", repeat_unit("See [teh cat @n].\n\n[teh cat @n]: /cats/@n\n\n")),
    "long_table": Shape("markdown", repeat_unit("| teh cat sat | @n |\n", "| a | b |\n|-|-|\n")),
    "wide_table": Shape("markdown", generate_wide_table),
    "code_block": Shape("markdown", repeat_unit("print(@n)\r\n", "```\n", "```")),
    "entities": Shape("html", repeat_unit("teh&nbsp;cat&amp;")),
    "attributes": Shape("html", repeat_unit(' alt="teh cat @n"', "<img", ">")),
    "addresses": Shape("plain", repeat_unit("Ask Ann at a@n@example.org, teh cat. "), "redact"),
    # Scripts and words
    "chinese": Shape("plain", repeat_unit("猫坐在垫子上。")),
    "chinese_without_stops": Shape("markdown", repeat_unit("猫坐在垫子上")),
    "thai": Shape("docx", repeat_unit("แมวนั่งบนเสื่อ")),
    "combining_marks": Shape("plain", repeat_unit("\u0301", "teh")),
    "joined_emoji": Shape("html", repeat_unit("👩\u200d", "teh ")),
    "flags": Shape("plain", repeat_unit("🇩🇰", "teh ")),
    "digits": Shape("csv", repeat_unit("7", "teh "), "formal"),
    "numbers": Shape("plain", repeat_unit("teh @n, "), _TRANSLATE),
    "capitals": Shape("plain", repeat_unit("A", "teh "), "simplify"),
    "one_word": Shape("json", repeat_unit("teh")),
    "one_sentence": Shape("srt", repeat_unit("and teh cat sat on mat @n "), "shorten"),
    "identical_sentences": Shape("markdown", repeat_unit(SENTENCE), "markdown"),
    "short_lines": Shape("vtt", repeat_unit("teh cat sat on it\n")),
    # The structure of files with entries
    "many_strings": _build_file_shape(
        "json", repeat_unit('"key@n": "Item @n is teh best of all.",', "{", '"":1}')
    ),
    "identical_strings": _build_file_shape("json", repeat_unit('"teh cats",', "[", "1]")),
    "tiny_strings": _build_file_shape("json", repeat_unit('"teh",', "[", "1]")),
    "deep_json": _build_file_shape("json", nest_content("[", "]", '"teh cat"')),
    "long_keys": _build_file_shape("json", repeat_unit('"teh",', f'{{"{"k" * 900}":[', "1]}")),
    "many_columns": _build_file_shape("csv", repeat_unit(",c@n", "text", "\nteh cat\n")),
    "empty_rows": _build_file_shape("csv", repeat_unit(",\n", "id,text\n1,teh cat\n")),
    "continued_string": _build_file_shape(
        "po", repeat_unit('"teh cat "\n', 'msgid "a"\nmsgstr ""\n')
    ),
    "many_comments": _build_file_shape(
        "po", repeat_unit("#, c-format\n", "", 'msgid "teh %d"\nmsgstr ""\n'), _TRANSLATE
    ),
    "many_cues": _build_file_shape("srt", repeat_unit(f"{_CUE}{SENTENCE}@n\n\n")),
    "timed_words": _build_file_shape(
        "vtt", repeat_unit("teh <00:00:01.500>cat ", f"WEBVTT\n\n{_CUE}")
    ),
    "many_runs": _build_file_shape("docx", repeat_unit(_RUN, "<w:p>", "</w:p>")),
    "many_paragraphs": _build_file_shape(
        "docx", repeat_unit("<w:p><w:r><w:t>teh cat @n</w:t></w:r></w:p>")
    ),
    "empty_elements": _build_file_shape(
        "docx", lambda size_bytes: repeat_unit("<w:p/>", build_paragraph(_RUN))(30 * size_bytes)
    ),
}
