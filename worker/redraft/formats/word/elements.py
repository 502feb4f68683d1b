"""Helpers for WordprocessingML elements.

In this package, `namespace` is a URI in braces, as in lxml's tags. Strict and Transitional files
have different namespaces.
"""

from lxml import etree

Element = etree._Element  # noqa: SLF001

XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def get_namespace(element: Element) -> str:
    """Return the namespace of `element` in braces, or "" if the tag has no namespace."""
    return "".join(str(element.tag).rpartition("}")[:2])


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_property_value(properties: Element | None, namespace: str, name: str) -> str | None:
    """Return the `val` of the child `name` (default "1"), or None if there is no such child."""
    child = None if properties is None else next(properties.iterchildren(namespace + name), None)
    return None if child is None else child.get(namespace + "val", "1")


def get_displayed_text(node: Element) -> str:
    """Return the text of a `w:t`. Word strips it, unless `xml:space="preserve"` applies."""
    text = node.text or ""
    if node.get(XML_SPACE) == "preserve" or (stripped_text := text.strip(" \t\r\n")) == text:
        return text
    is_preserved = any(parent.get(XML_SPACE) == "preserve" for parent in node.iterancestors())
    return text if is_preserved else stripped_text


def get_node_length(node: Element) -> int:
    """Return the length of a `w:t`'s text. Any other node has length 1, so offset 1 is after it."""
    return len(get_displayed_text(node)) if get_local_name(node) == "t" else 1
