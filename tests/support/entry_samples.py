"""A sample file in each entry format, and helpers that parse entry files."""

from redraft.formats.registry import parse_entries

PO_SAMPLE = r"""msgid ""
msgstr ""
"Language: en\n"

#: teh.py:1
#, python-format
msgid "teh %d cat"
msgid_plural "teh %d cats"
msgstr[0] "THE %d cat"
msgstr[1] ""
"all of THE "
"%d cats\n"

#~ msgid "teh old"
#~ msgstr "teh old"
"""
ENTRY_SAMPLES = {
    "json": '{"teh": ["THE \\"end\\"\\n", 1.50, null],\n'
    '  "b" : {"c": "caf\\u00e9 at THE <\\/b>"}}\n',
    "csv": 'id,title\nteh,THE cat\n2,"THE ""big"", cat"\n3,\n4,=teh(A1)\n',
    "po": PO_SAMPLE,
    "srt": "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>THE cat</i>\nsat\n\n2\n00:00:03,000 --> "
    "00:00:04,000 X1:5\nOn THE mat.\n",
    "vtt": "WEBVTT teh\n\nNOTE teh\n\nteh\n00:01.000 --> 00:02.000 line:9%\n<v teh>See THE "
    "<00:01.500>cat\n",
}
"""`THE` marks a word in an entry. `teh` marks text outside the entries, which must not change."""


def get_required_fields(format_name):
    """Return the request options that the sample in `format_name` needs."""
    return {"fields": ["title"]} if format_name == "csv" else {}


def parse_entry_texts(text, format_name, *fields):
    """Return the text of each entry by its location."""
    return {
        entry.location: entry.text for entry in parse_entries(text, format_name, fields).entries
    }
