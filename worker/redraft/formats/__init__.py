"""Parses each file format into editable prose, and writes edits back. No module calls a model.

`registry.py` lists the formats.
"""
