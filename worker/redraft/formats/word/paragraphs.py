"""Flattens a `w:p` element into its visible text fragments and the anchors between them."""

from dataclasses import dataclass

from redraft.formats.word.elements import (
    Element,
    get_displayed_text,
    get_local_name,
    get_property_value,
)
from redraft.formats.word.fields import FieldIndex, get_field_kind
from redraft.formats.word.styles import EmphasisKey, Style, StyleSheet, get_emphasis_key, is_hidden

NO_BREAK_HYPHEN = "\u2011"
BREAKS_TO_SPACES = str.maketrans(dict.fromkeys("\t\r\n\x85\u2028\u2029", " "))

_HYPHENS_BY_ELEMENT = {"noBreakHyphen": NO_BREAK_HYPHEN, "softHyphen": ""}
_BREAK_ELEMENTS = frozenset("tab ptab br cr".split())
_TRANSPARENT_ELEMENTS = frozenset("ins moveTo smartTag customXml dir bdo sdtContent".split())
_INVISIBLE_ELEMENTS = frozenset(
    (
        "pPr rPr sdtPr sdtEndPr smartTagPr customXmlPr del moveFrom delText instrText "
        "delInstrText lastRenderedPageBreak commentReference"
    ).split()
)
_SHAPE_ELEMENTS = frozenset("drawing pict AlternateContent".split())
_NOTE_REFERENCE_ELEMENTS = {"footnoteReference", "endnoteReference", "footnoteRef", "endnoteRef"}
_NON_WORD_ELEMENTS = _SHAPE_ELEMENTS | _NOTE_REFERENCE_ELEMENTS
_GENERATED_CONTROL_PROPERTIES = frozenset(
    "dataBinding showingPlcHdr date dropDownList comboBox checkbox picture citation".split()
)


@dataclass(slots=True)
class TextFragment:
    """The text of `node`, a child of a run, starting at offset `start`."""

    node: Element
    text: str
    emphasis: EmphasisKey
    run_properties: Element | None
    start: int = 0


@dataclass(slots=True)
class Anchor:
    """An item that no edit may change: an object, or one end of a link or a content control.

    An object is any non-text content, such as an image, a formula or a field.
    """

    first_node: Element
    last_node: Element
    nesting: int = 0
    """1 at the start of a link or a content control, -1 at its end, and 0 for an object."""
    is_word: bool = False
    """Whether the anchor functions as a word: true for a formula, false for a footnote number."""


LineItem = TextFragment | Anchor


class Paragraph:
    """The parsed content of `element`. A paragraph in a code style is parsed as empty."""

    def __init__(
        self, element: Element, namespace: str, styles: StyleSheet, fields: FieldIndex
    ) -> None:
        self.lines: list[list[LineItem]] = [[]]
        """The items between the paragraph's tabs and breaks."""
        self.shapes: list[Element] = []
        """The drawings, which can contain text boxes."""
        self._namespace, self._styles, self._fields = namespace, styles, fields
        properties = next(element.iterchildren(namespace + "pPr"), None)
        self._style = styles.get_style(get_property_value(properties, namespace, "pStyle"))
        if not self._style.is_code:
            self._read_children(element)

    def _read_children(self, parent: Element) -> None:
        """Append the visible content of the children of `parent` to `lines`, recursively."""
        for child in parent:
            name = get_local_name(child)
            if name == "r":
                self._read_run(child)
            elif name in _TRANSPARENT_ELEMENTS:
                self._read_children(child)
            elif self._is_link_or_text_control(child, name):
                self._add_anchor(Anchor(child, child, nesting=1))
                self._read_children(child)
                self._add_anchor(Anchor(child, child, nesting=-1))
            # This skips bookmarks, comment ranges and proofing marks, which have no children.
            elif name not in _INVISIBLE_ELEMENTS and (len(child) or name == "fldSimple"):
                self._add_object(child, name)

    def _is_link_or_text_control(self, element: Element, name: str) -> bool:
        """Return whether `element`, whose local name is `name`, is a link or editable control."""
        if name == "fldSimple":
            return get_field_kind(element.get(self._namespace + "instr", "")) == "link"
        return name == "hyperlink" or (
            name == "sdt" and is_editable_control(element, self._namespace)
        )

    def _read_run(self, run: Element) -> None:
        """Append the visible content of `run` to `lines`. Text in a code style is an object."""
        namespace = self._namespace
        properties = next(run.iterchildren(namespace + "rPr"), None)
        emphasis = get_emphasis_key(properties, namespace)
        if emphasis:  # A character style is one of the emphasis properties.
            style = self._styles.get_style(get_property_value(properties, namespace, "rStyle"))
        else:
            style = Style()
        is_style_hidden = style.is_hidden or self._style.is_hidden
        is_run_hidden = is_hidden(properties, namespace, default=is_style_hidden)
        for node in run:
            name = get_local_name(node)
            if name in _INVISIBLE_ELEMENTS or node in self._fields.generated_nodes:
                continue
            if name == "fldChar":
                self._read_field_delimiter(node)
            elif is_run_hidden:
                continue
            elif name in _BREAK_ELEMENTS:
                self.lines.append([])
            elif name == "t" and not get_displayed_text(node):
                continue
            elif style.is_code or not (name == "t" or name in _HYPHENS_BY_ELEMENT):
                self._add_object(node, name)
            else:
                if name == "t":
                    text = get_displayed_text(node).translate(BREAKS_TO_SPACES)
                else:
                    text = _HYPHENS_BY_ELEMENT[name]
                self.lines[-1].append(TextFragment(node, text, emphasis, properties))

    def _read_field_delimiter(self, delimiter: Element) -> None:
        """Add the anchor for a `w:fldChar`, or start a new line if its field is a block."""
        if not (field := self._fields.fields_by_delimiter.get(delimiter)):
            return
        is_begin = delimiter is field.begin_node
        if field.kind == "block":
            self.lines.append([])
        elif field.kind == "link":
            self._add_anchor(
                Anchor(field.begin_node, field.end_node, nesting=1 if is_begin else -1)
            )
        elif field.kind == "inline" and is_begin:
            self._add_anchor(Anchor(field.begin_node, field.end_node, is_word=True))

    def _add_object(self, node: Element, name: str) -> None:
        """Add an anchor for `node`, whose local name is `name`. Also add a drawing to `shapes`."""
        if name in _SHAPE_ELEMENTS:
            self.shapes.append(node)
        self._add_anchor(Anchor(node, node, is_word=name not in _NON_WORD_ELEMENTS))

    def _add_anchor(self, anchor: Anchor) -> None:
        """Append `anchor`. A link with no text becomes an object, and adjacent objects merge.

        An anchor in a field's code, or in a result that Word regenerates, is ignored.
        """
        if anchor.first_node in self._fields.generated_nodes:
            return
        line = self.lines[-1]
        if anchor.nesting < 0 and line and isinstance(previous_item := line[-1], Anchor):
            # A link with no text is its opening anchor, and at most one object after that.
            item_count = 1 if previous_item.nesting else 2
            opening_item = line[-item_count:][0]
            if isinstance(opening_item, Anchor) and opening_item.first_node is anchor.first_node:
                del line[-item_count:]
                anchor = Anchor(anchor.first_node, anchor.last_node, is_word=previous_item.is_word)
        if (
            line
            and isinstance(previous_item := line[-1], Anchor)
            and previous_item.nesting == anchor.nesting == 0
        ):
            previous_item.last_node = anchor.last_node
            previous_item.is_word |= anchor.is_word
        else:
            line.append(anchor)


def is_editable_control(control: Element, namespace: str) -> bool:
    """Return whether `control` contains user-entered text, and is neither locked nor generated."""
    properties = control.find(namespace + "sdtPr")
    if "contentlocked" in (get_property_value(properties, namespace, "lock") or "").lower():
        return False
    return properties is None or _GENERATED_CONTROL_PROPERTIES.isdisjoint(
        map(get_local_name, properties)
    )
