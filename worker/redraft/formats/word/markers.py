"""Renders a line of a paragraph as text with markers for the model, and parses the edited text.

`<g1>…</g1>` marks emphasis, which an edit may move. `<a2>…</a2>` marks a link or a content control,
and `{%3%}` marks an object. Links, controls and objects are anchors, whose order must not change.

A line is the content of a paragraph between tabs and breaks. An object is content other than text,
such as an image or a field. A region is the text before, between or after the anchors. A fragment
is the text of one XML node. An emphasis key describes formatting, such as "b i", or "" for none.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, groupby

from redraft.formats.word.paragraphs import BREAKS_TO_SPACES, Anchor, LineItem, TextFragment
from redraft.formats.word.styles import EmphasisKey

StyledText = tuple[str, EmphasisKey]

# This also matches variants with spaces or capitals, so that a misspelled marker is not text.
MARKER = re.compile(r"(< ?/? ?[ga]\d++ ?/?>|\{% ?\d++ ?%\})", re.IGNORECASE)
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class UnwritableEditError(Exception):
    """The markers of an edit do not match the original text. The message is user-facing."""


@dataclass(slots=True)
class TextRegion:
    """The text between two consecutive anchors."""

    link_index: int | None
    """The index of the anchor that opens the enclosing link, or None outside links."""
    fragments: list[TextFragment] = field(default_factory=list)

    def get_styled_texts(self) -> list[StyledText]:
        """Return the region's text, split where the emphasis changes."""
        fragments = (fragment for fragment in self.fragments if fragment.text)
        return [
            ("".join(fragment.text for fragment in group), emphasis)
            for emphasis, group in groupby(fragments, lambda fragment: fragment.emphasis)
        ]


class MarkedText:
    """One line of a paragraph, with markers. In this class, "link" includes content controls."""

    def __init__(self, line: list[LineItem]) -> None:
        self.anchors: list[Anchor] = []
        self.regions = [TextRegion(None)]
        """The region before each anchor, and the region after the last anchor."""
        self._opening_indexes: dict[int, int] = {}
        """Maps the index of each anchor that closes a link to the index of its opening anchor."""
        self._split_at_anchors(line)
        self._base_emphasis = self._find_base_emphasis()
        """The emphasis that has no marker, by `TextRegion.link_index`."""
        plain_text = " ".join(
            "".join(fragment.text for fragment in region.fragments) for region in self.regions
        )
        self._literal_markers = set(MARKER.findall(plain_text))
        """The author's text that looks like markers. Generated markers have other numbers."""
        self._anchor_markers: list[str] = []
        self._emphasis_tags: dict[EmphasisKey, str] = {}
        self.text = self._render_text()
        """The text with markers, which is sent to the model."""

    def parse_edit(self, edited_text: str) -> list[list[StyledText]]:
        """Return each region's new content. Invalid markers raise `UnwritableEditError`."""
        tokens = MARKER.split(_normalize_edit(edited_text))
        anchor_markers = set(self._anchor_markers)
        if [token for token in tokens[1::2] if token in anchor_markers] != self._anchor_markers:
            raise UnwritableEditError(
                "The edit removed, duplicated or reordered a link, a field, a note or an image."
            )
        emphasis_by_tag = {f"<{tag}>": emphasis for emphasis, tag in self._emphasis_tags.items()}
        opening_tags = {f"</{tag}>": f"<{tag}>" for tag in self._emphasis_tags.values()}
        region_contents: list[list[StyledText]] = [[]]
        open_tags: list[tuple[str, int | None]] = []  # Pairs of a tag and its `link_index`.
        for token in filter(None, tokens):
            link_index = self.regions[len(region_contents) - 1].link_index
            if token in anchor_markers:
                region_contents.append([])
            elif token in emphasis_by_tag:
                open_tags.append((token, link_index))
            elif open_tags and opening_tags.get(token) == open_tags[-1][0]:
                open_tags.pop()
            elif open_tags and open_tags[-1][1] == link_index:
                region_contents[-1].append((token, emphasis_by_tag[open_tags[-1][0]]))
            else:
                region_contents[-1].append((token, self._base_emphasis.get(link_index, "")))
        plain_texts = ["".join(text for text, _ in content) for content in region_contents]
        if open_tags or not self._literal_markers.issuperset(MARKER.findall(" ".join(plain_texts))):
            raise UnwritableEditError(
                "The edit has formatting markers that are unpaired or unknown."
            )
        if any(
            closing_index == opening_index + 1 and not plain_texts[closing_index]
            for closing_index, opening_index in self._opening_indexes.items()
        ):
            raise UnwritableEditError("The edit removed all text from a link or a content control.")
        return region_contents

    def _split_at_anchors(self, line: list[LineItem]) -> None:
        """Populate `anchors`, `regions` and `_opening_indexes` from the items of `line`."""
        paired_ids = _find_paired_anchor_ids(line)
        open_link_indexes: list[int | None] = [None]
        for item in _trim_line(line, paired_ids):
            if isinstance(item, TextFragment):
                self.regions[-1].fragments.append(item)
                continue
            if id(item) in paired_ids and item.nesting > 0:
                open_link_indexes.append(len(self.anchors))
            elif id(item) in paired_ids and (opening_index := open_link_indexes.pop()) is not None:
                self._opening_indexes[len(self.anchors)] = opening_index
            self.anchors.append(item)
            self.regions.append(TextRegion(open_link_indexes[-1]))

    def _find_base_emphasis(self) -> dict[int | None, EmphasisKey]:
        """Return the most common emphasis in each link, and outside links.

        Links are counted separately, so that their color is not marked as emphasis.
        """
        character_counts_by_link: defaultdict[int | None, Counter[EmphasisKey]] = defaultdict(
            Counter
        )
        for region in self.regions:
            for fragment in region.fragments:
                character_counts_by_link[region.link_index][fragment.emphasis] += len(fragment.text)
        return {
            link_index: _get_most_common_emphasis(character_counts)
            for link_index, character_counts in character_counts_by_link.items()
        }

    def _render_text(self) -> str:
        """Return the text with markers, and record the markers for `parse_edit`."""
        used_numbers = {re.sub(r"\D", "", marker) for marker in self._literal_markers}
        marker_numbers = (number for number in map(str, count(1)) if number not in used_numbers)
        parts = []
        for index, region in enumerate(self.regions):
            for text, emphasis in region.get_styled_texts():
                if emphasis == self._base_emphasis[region.link_index]:
                    parts.append(text)
                    continue
                if emphasis not in self._emphasis_tags:
                    self._emphasis_tags[emphasis] = f"g{next(marker_numbers)}"
                tag = self._emphasis_tags[emphasis]
                parts.append(f"<{tag}>{text}</{tag}>")
            if index == len(self.anchors):
                break
            if index in self._opening_indexes:
                marker = self._anchor_markers[self._opening_indexes[index]].replace("<", "</")
            elif self.regions[index + 1].link_index == index:
                marker = f"<a{next(marker_numbers)}>"
            else:
                marker = f"{{%{next(marker_numbers)}%}}"
            self._anchor_markers.append(marker)
            parts.append(marker)
        return "".join(parts)


def has_words(text: str) -> bool:
    """Return whether `text` has a letter or a digit."""
    return any(map(str.isalnum, text))


def _normalize_edit(edited_text: str) -> str:
    """Return `edited_text` as one stripped line, without characters that are invalid in XML."""
    line = " ".join(filter(None, map(str.strip, edited_text.splitlines())))
    return _INVALID_XML_CHARACTER.sub("", line).translate(BREAKS_TO_SPACES).strip()


def _get_most_common_emphasis(character_counts: Counter[EmphasisKey]) -> EmphasisKey:
    """Return the emphasis with the most characters. On a tie, return the shortest key."""
    return max(character_counts, key=lambda emphasis: (character_counts[emphasis], -len(emphasis)))


def _find_paired_anchor_ids(line: list[LineItem]) -> set[int]:
    """Return the `id` of both anchors of each link in `line` that no tab or break has split."""
    paired_ids: set[int] = set()
    opening_anchors: list[Anchor] = []
    for item in line:
        if not isinstance(item, Anchor):
            continue
        if item.nesting > 0:
            opening_anchors.append(item)
        elif (
            item.nesting < 0
            and opening_anchors
            and opening_anchors[-1].first_node is item.first_node
        ):
            paired_ids.update((id(opening_anchors.pop()), id(item)))
    return paired_ids


def _trim_line(line: list[LineItem], paired_ids: set[int]) -> list[LineItem]:
    """Remove whitespace, and anchors that are neither words nor paired, from both ends.

    The fragments at the ends are modified in place.

    `paired_ids` has the `id` of both anchors of each complete link. An anchor is a word if it
    functions as one in its sentence, as a formula does and a footnote number does not.
    """

    def is_significant(item: LineItem) -> bool:
        if isinstance(item, TextFragment):
            return bool(item.text.strip())
        return item.is_word or id(item) in paired_ids

    indexes = [index for index, item in enumerate(line) if is_significant(item)]
    line = line[indexes[0] : indexes[-1] + 1]
    if isinstance(first_item := line[0], TextFragment):
        first_item.start = len(first_item.text) - len(first_item.text.lstrip())
        first_item.text = first_item.text[first_item.start :]
    if isinstance(last_item := line[-1], TextFragment):
        last_item.text = last_item.text.rstrip()
    return line
