"""Interprets formatting for editing: whether a run is emphasized, is code, or is hidden."""

import re
from typing import NamedTuple

from redraft.formats.word.elements import (
    Element,
    get_local_name,
    get_namespace,
    get_property_value,
)

EmphasisKey = str
"""A canonical form of a run's `EMPHASIS_PROPERTIES`, such as "b i". It is "" if none is set."""

EMPHASIS_PROPERTIES = frozenset(
    "rStyle b i u strike dstrike vertAlign color highlight caps smallCaps".split()
)
_OFF_VALUES = frozenset("0 false off none baseline auto 000000".split())
_WORD_IN_STYLE_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CODE_STYLE_NAME = re.compile(r"\b(?:code|verbatim|preformatted|teletype|typewriter|source text)\b")
# Word's built-in styles inherit through at most 4 levels. The limit ends an inheritance cycle.
_MAX_INHERITANCE_DEPTH = 20


class Style(NamedTuple):
    is_code: bool = False
    is_hidden: bool = False


class StyleSheet:
    """Resolves and caches the styles in `root`, the optional styles part."""

    def __init__(self, root: Element | None) -> None:
        self._namespace = namespace = "" if root is None else get_namespace(root)
        elements = [] if root is None else root.iterchildren(namespace + "style")
        self._elements_by_id = {element.get(namespace + "styleId"): element for element in elements}
        self._cache: dict[str | None, Style] = {None: Style()}

    def get_style(self, style_id: str | None) -> Style:
        if style_id not in self._cache:
            self._cache[style_id] = self._resolve_style(style_id, _MAX_INHERITANCE_DEPTH)
        return self._cache[style_id]

    def _resolve_style(self, style_id: str | None, remaining_depth: int) -> Style:
        """Return the style merged with its `basedOn` chain. Style names determine `is_code`."""
        if style_id is None or not remaining_depth:
            return Style()
        namespace, element = self._namespace, self._elements_by_id.get(style_id)
        base_id = get_property_value(element, namespace, "basedOn")
        base_style = self._resolve_style(base_id, remaining_depth - 1)
        name = get_property_value(element, namespace, "name") or style_id
        normalized_name = " ".join(_WORD_IN_STYLE_NAME.findall(name)).lower()
        properties = None if element is None else element.find(namespace + "rPr")
        return Style(
            is_code=base_style.is_code or bool(_CODE_STYLE_NAME.search(normalized_name)),
            is_hidden=is_hidden(properties, namespace, default=base_style.is_hidden),
        )


def is_hidden(properties: Element | None, namespace: str, *, default: bool) -> bool:
    """Return whether the run `properties` set `w:vanish`, or `default` if it is absent."""
    value = get_property_value(properties, namespace, "vanish")
    return default if value is None else value not in _OFF_VALUES


def get_emphasis_key(properties: Element | None, namespace: str) -> EmphasisKey:
    """Return the sorted `EMPHASIS_PROPERTIES` that `properties` enable, as in "b color=FF0000"."""
    if properties is None:
        return ""
    settings = []
    for child in properties:
        name = get_local_name(child)
        if (
            name in EMPHASIS_PROPERTIES
            and (value := child.get(namespace + "val")) not in _OFF_VALUES
        ):
            settings.append(name if value in (None, "1", "true", "on") else f"{name}={value}")
    return " ".join(sorted(settings))
