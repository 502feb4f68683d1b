"""Parsers for the formats that contain one continuous text: Markdown, HTML and plain text.

Each parser returns the spans of a text, which are the ranges that are not prose. `Document` derives
the editable segments from them. Start with `spans.py` and `document.py`.
"""
