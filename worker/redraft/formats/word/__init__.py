"""Extracts the texts of a Word file, and writes edits back as tracked changes. It does no I/O.

`file.py` is the entry point. Reading uses `package.py`, `parts.py`, `paragraphs.py` and
`markers.py`, and writing uses `splices.py` and `tracked_changes.py`.
"""
