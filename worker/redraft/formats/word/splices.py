"""Diffs an edit against its original text, and maps the differences to ranges of XML nodes.

An anchor is an item that no edit may change: an object that is not text, or one end of a link or a
content control. A region is the text between two anchors.

A fragment is the text of one XML node in a run. An emphasis is a key for formatting, such as "b i",
or "" for none. Styled text is a `(text, emphasis)` pair. The markers of an edited text, such as
`<g1>`, represent its emphasis and anchors.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, batched, groupby
from typing import NamedTuple

from redraft.formats.word.elements import Element, get_node_length
from redraft.formats.word.markers import MarkedText, StyledText
from redraft.formats.word.paragraphs import TextFragment
from redraft.formats.word.styles import EmphasisKey
from redraft.text.diffs import diff_sequences, merge_adjacent_differences, split_diff_tokens

_Templates = dict[EmphasisKey, TextFragment]
"""For each emphasis, the fragment whose run properties new text with that emphasis copies."""


class Insertion(NamedTuple):
    """New text, which becomes one run."""

    text: str
    emphasis: EmphasisKey
    template: TextFragment
    """The fragment whose run properties the new run copies."""


class Splice(NamedTuple):
    """A range of `node` to delete, which may be empty, and the texts to insert after it."""

    node: Element
    start: int
    end: int
    insertions: Sequence[Insertion] = ()


def compute_splices(
    marked_text: MarkedText, edited_text: str, differences_per_change: int
) -> list[Splice]:
    """Return the splices that transform `marked_text` into `edited_text`.

    Each `differences_per_change` consecutive differences are combined into one tracked change.
    Raise `UnwritableEditError` if the markers of `edited_text` are invalid.
    """
    templates = _index_by_emphasis(
        [fragment for region in marked_text.regions for fragment in region.fragments]
    )
    splices: list[Splice] = []
    new_contents = marked_text.parse_edit(edited_text)
    for index, (region, new_content) in enumerate(
        zip(marked_text.regions, new_contents, strict=True)
    ):
        old_content = region.get_styled_texts()
        if old_content == new_content:
            continue
        if not old_content:
            splices.append(_insert_into_empty_region(marked_text, index, new_content, templates))
            continue
        splicer = _RegionSplicer(region.fragments, templates)
        for start, end, replacement in _diff_styled_texts(
            old_content, new_content, differences_per_change
        ):
            splices += splicer.replace_range(start, end, replacement)
    return splices


def _diff_styled_texts(
    old_content: list[StyledText], new_content: list[StyledText], differences_per_change: int
) -> Iterator[tuple[int, int, list[StyledText]]]:
    """Yield each range of `old_content` whose text or emphasis changed, with its replacement.

    A range is a pair of character offsets into the concatenated texts. Each
    `differences_per_change` consecutive differences are combined into one range.
    """
    old_tokens, new_tokens = _StyledTokens(old_content), _StyledTokens(new_content)
    differences = (
        (
            old_tokens.offsets[old_start],
            old_tokens.offsets[old_end],
            new_tokens.offsets[new_start],
            new_tokens.offsets[new_end],
        )
        for old_start, old_end, new_start, new_end in diff_sequences(
            old_tokens.keys, new_tokens.keys
        )
    )
    merged_differences = merge_adjacent_differences("".join(old_tokens.texts), differences)
    for batch in batched(merged_differences, differences_per_change, strict=False):
        (old_start, _, new_start, _), (_, old_end, _, new_end) = batch[0], batch[-1]
        yield old_start, old_end, new_tokens.get_tokens_in_range(new_start, new_end)


class _StyledTokens:
    """The diff tokens of a region's content, each with its emphasis."""

    def __init__(self, content: list[StyledText]) -> None:
        self.texts: list[str] = []
        self.keys: list[str] = []
        """The values that the diff compares. NUL is a safe separator, as XML cannot contain it."""
        self._emphases: list[EmphasisKey] = []
        for text, emphasis in _merge_equal_emphasis(content):
            tokens = split_diff_tokens(text)
            self.texts += tokens
            self.keys += [f"{emphasis}\0{token}" for token in tokens] if emphasis else tokens
            self._emphases += [emphasis] * len(tokens)
        self.offsets = array("L", accumulate(map(len, self.texts), initial=0))
        """The start offset of each token, and the end offset of the last token."""

    def get_tokens_in_range(self, start: int, end: int) -> list[StyledText]:
        """Return the tokens between the character offsets `start` and `end`."""
        indexes = slice(bisect_left(self.offsets, start), bisect_left(self.offsets, end))
        return list(zip(self.texts[indexes], self._emphases[indexes], strict=True))


class _RegionSplicer:
    """Maps character offsets in one region to offsets in the nodes of its `fragments`."""

    def __init__(self, fragments: list[TextFragment], templates: _Templates) -> None:
        self._fragments, self._templates = fragments, templates
        self._offsets = [0, *accumulate(len(fragment.text) for fragment in fragments)]

    def replace_range(self, start: int, end: int, content: list[StyledText]) -> Iterator[Splice]:
        """Yield a deletion for each fragment from `start` to `end`, and then insert `content`."""
        deleted_indexes = range(0)
        if start < end:
            deleted_indexes = range(
                self._find_fragment_index(start), self._find_fragment_index(end - 1) + 1
            )
        for index in deleted_indexes:
            fragment = self._fragments[index]
            # A soft hyphen has no text, but its node has length 1.
            node_end = self._to_node_offset(index, end) if fragment.text else 1
            yield Splice(fragment.node, self._to_node_offset(index, start), node_end)
        if not content:
            return
        adjacent_indexes = [
            self._find_fragment_index(offset)
            for offset in (start - 1, end)
            if 0 <= offset < self._offsets[-1]
        ]
        nearby_templates = _index_by_emphasis(
            [self._fragments[index] for index in (*deleted_indexes, *adjacent_indexes)]
        )
        # New text is inserted next to the text that it replaces or continues, so that both are in
        # the same comment range.
        _, emphasis = content[0]
        matching_indexes = (
            index for index in adjacent_indexes if self._fragments[index].emphasis == emphasis
        )
        if deleted_indexes:
            index = deleted_indexes[-1]
        else:
            index = next(matching_indexes, adjacent_indexes[0])
        offset = self._to_node_offset(index, end)
        insertions = _build_insertions(content, nearby_templates, self._templates)
        yield Splice(self._fragments[index].node, offset, offset, insertions)

    def _find_fragment_index(self, offset: int) -> int:
        """Return the index of the fragment that contains `offset`."""
        return bisect_right(self._offsets, offset) - 1

    def _to_node_offset(self, index: int, offset: int) -> int:
        """Clamp `offset` to the fragment at `index`, and return it relative to the node."""
        fragment = self._fragments[index]
        return fragment.start + min(max(offset - self._offsets[index], 0), len(fragment.text))


def _insert_into_empty_region(
    marked_text: MarkedText, region_index: int, content: list[StyledText], templates: _Templates
) -> Splice:
    """Return a splice that inserts `content` after the anchor that precedes `region_index`.

    If that anchor opens a link or a content control, or does not exist, insert before the next one.
    """
    if region_index and marked_text.anchors[region_index - 1].nesting <= 0:
        node = marked_text.anchors[region_index - 1].last_node
        offset = get_node_length(node)
    else:
        node, offset = marked_text.anchors[region_index].first_node, 0
    return Splice(node, offset, offset, _build_insertions(content, {}, templates))


def _build_insertions(
    content: list[StyledText], nearby_templates: _Templates, templates: _Templates
) -> list[Insertion]:
    """Return `content` as insertions. Their templates are from `nearby_templates` if possible.

    Otherwise they are from `templates`, which covers the whole line.
    """
    # A template is missing only for plain text that is added to a line that is a single link.
    default_template = next(iter(templates.values()))
    return [
        Insertion(
            text,
            emphasis,
            nearby_templates.get(emphasis) or templates.get(emphasis, default_template),
        )
        for text, emphasis in _merge_equal_emphasis(content)
    ]


def _index_by_emphasis(fragments: list[TextFragment]) -> _Templates:
    """Return the first fragment that has each emphasis."""
    return {fragment.emphasis: fragment for fragment in reversed(fragments)}


def _merge_equal_emphasis(content: Iterable[StyledText]) -> list[StyledText]:
    """Concatenate the consecutive texts that have the same emphasis."""
    groups = groupby(content, lambda styled_text: styled_text[1])
    return [("".join(text for text, _ in group), emphasis) for emphasis, group in groups]
