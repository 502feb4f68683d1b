"""Formats nested dictionaries as TOML, for the redraft.toml files of tests."""

import json


def format_toml(tables):
    """Return a TOML document in which each item of `tables` is one inline table."""
    return "".join(f"{name} = {format_toml_value(table)}\n" for name, table in tables.items())


def format_toml_value(value):
    if isinstance(value, list):
        return f"[{', '.join(map(format_toml_value, value))}]"
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {format_toml_value(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    return json.dumps(value)
