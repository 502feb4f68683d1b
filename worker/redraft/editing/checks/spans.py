"""The checks of protected spans: a reply removes, alters, adds or reorders one.

There is one check for each kind of span, such as `code` and `links`. If only the format of a span
changed and its content is intact, the finding belongs to the `markup` check instead.

A protected span is a range of a text that is not prose. The kind "layout" is formatting such as
bullets and emphasis, and "syntax" is a code-like token or a directive. A span `ends_segment` if it
is block markup, which ends a paragraph, heading or cell. Its `nesting` is 1 if it opens a
construct, -1 if it closes one, and otherwise 0.

A pair is some source sentences (`old`) aligned with their edit (`new`). It `is_similar` if only a
few words differ. A finding's `repair` is the edits of the reply that undo it, and `permitted_by`
lists the step permissions that allow it.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from redraft.editing.checks.base import (
    Check,
    Finding,
    describe_change,
    quote_texts,
)
from redraft.editing.replies.comparison import AlignedPair, Comparison, ParsedText, SentenceRange
from redraft.editing.steps.permissions import Permissions
from redraft.formats.markup.message_syntax import PLURAL_FORM_KEYS
from redraft.formats.markup.scanner import is_order_sensitive
from redraft.formats.markup.spans import Span, SpanKind
from redraft.protocol.checks import CheckName
from redraft.text.words import Edit, Range

_PAIRED_MARKS = ("_", "*", "`", "~")


class _KeyedSpan(NamedTuple):
    """A span with its text, and the key by which it is compared with the other side's spans."""

    key: str
    span: Span
    text: str

    @property
    def content(self) -> str:
        """The part that a change of format must preserve, such as the target of a link."""
        return (self.span.content or "").strip("\n")

    @property
    def text_range(self) -> Range:
        return self.span.start, self.span.end


def find_span_changes(comparison: Comparison) -> Iterator[Finding]:
    """Report the spans that were removed, added, changed, reordered or left unbalanced."""
    if not (comparison.old.spans or comparison.new.spans):
        return
    pairs = [pair for pair in comparison.changed_pairs if pair.old.spans or pair.new.spans]
    span_lists = [(_list_keyed_spans(pair.old), _list_keyed_spans(pair.new)) for pair in pairs]
    removed_counts, added_counts = _count_changed_keys(span_lists, comparison.is_translated)
    differences = [
        (
            _take_unmatched(old_spans, new_spans, removed_counts),
            _take_unmatched(new_spans, old_spans, added_counts),
        )
        for old_spans, new_spans in span_lists
    ]
    # Content that was both removed and added has only changed its format.
    removed_contents = {
        keyed_span.content for removed_spans, _ in differences for keyed_span in removed_spans
    }
    added_contents = {
        keyed_span.content for _, added_spans in differences for keyed_span in added_spans
    }
    converted_contents = removed_contents & added_contents
    for pair, (old_spans, new_spans), (removed_spans, added_spans) in zip(
        pairs, span_lists, differences, strict=True
    ):
        if removed_spans or added_spans:
            yield from _report_differences(pair, removed_spans, added_spans, converted_contents)
        if mark_ranges := _find_unpaired_marks(pair, old_spans):
            reason = "the model left a formatting mark unpaired"
            repair = pair.build_revert_edits([], mark_ranges)
            yield MARKUP.create_finding(pair, reason, permitted_by=(), repair=repair)
        elif (
            not (removed_spans or added_spans)
            and pair.is_similar
            and _are_links_swapped(old_spans, new_spans)
        ):
            repair = pair.build_revert_edits([keyed_span.text_range for keyed_span in old_spans])
            yield LINKS.create_finding(pair, "the model swapped two links", repair=repair)
    yield from _find_reordered_placeholders(comparison)
    yield from _find_broken_nesting(comparison)


def get_comparison_key(span: Span, span_text: str) -> str:
    """Return the value that two spans have in common if one is an unchanged copy of the other."""
    if span.comparison_key is not None:
        return span.comparison_key
    if span.kind == "layout":
        # Indentation, the bullet character and the width of a table do not matter.
        key = "".join(dict.fromkeys(span_text.replace("*", "-").replace("+", "-").split()))
        return "|" if "|" in key else key
    return span_text if span.ends_segment else span_text.replace("\n", " ")


def _list_keyed_spans(sentences: SentenceRange) -> list[_KeyedSpan]:
    """Return the spans of `sentences`, omitting each span whose comparison key is empty."""
    keyed_spans = []
    for span in sentences.spans:
        text = sentences.parent.text[span.start : span.end]
        if key := get_comparison_key(span, text):
            keyed_spans.append(_KeyedSpan(key, span, text))
    return keyed_spans


def _count_changed_keys(
    span_lists: list[tuple[list[_KeyedSpan], list[_KeyedSpan]]], is_translated: bool
) -> tuple[Counter[str], Counter[str]]:
    """Return the counts of removed spans and of added spans by key, over all pairs.

    In a translation with plural forms (keys such as "form one"), those forms are omitted, and so is
    each key that both sides still have.
    """
    old_counts = Counter(keyed_span.key for old_spans, _ in span_lists for keyed_span in old_spans)
    new_counts = Counter(keyed_span.key for _, new_spans in span_lists for keyed_span in new_spans)
    removed_counts, added_counts = old_counts - new_counts, new_counts - old_counts
    if is_translated and any(key.startswith("form ") for key in old_counts):
        # Languages differ in their plural forms, and each form repeats the placeholders.
        for counts, other_counts in ((removed_counts, new_counts), (added_counts, old_counts)):
            for key in [key for key in counts if key in other_counts or key in PLURAL_FORM_KEYS]:
                del counts[key]
    return removed_counts, added_counts


def _take_unmatched(
    spans: list[_KeyedSpan], other_spans: list[_KeyedSpan], remaining_counts: Counter[str]
) -> list[_KeyedSpan]:
    """Return the `spans` missing from `other_spans`, and subtract them from `remaining_counts`.

    The counts cover the whole text, so a span that only moved to another pair is not returned.
    """
    if not remaining_counts:
        return []
    surplus_counts = Counter(keyed_span.key for keyed_span in spans)
    surplus_counts -= Counter(keyed_span.key for keyed_span in other_spans)
    unmatched_spans = []
    for keyed_span in reversed(spans):
        if surplus_counts[keyed_span.key] > 0 and remaining_counts[keyed_span.key] > 0:
            surplus_counts[keyed_span.key] -= 1
            remaining_counts[keyed_span.key] -= 1
            unmatched_spans.append(keyed_span)
    return unmatched_spans[::-1]


def _report_differences(
    pair: AlignedPair,
    all_removed_spans: list[_KeyedSpan],
    all_added_spans: list[_KeyedSpan],
    converted_contents: set[str],
) -> Iterator[Finding]:
    """Yield one finding for each kind of span that was removed or added.

    `converted_contents` are the contents that the whole edit both removed and added, in different
    formats.
    """
    # A code-like token such as `my_file` may have gained a suffix, and adding one is harmless.
    all_removed_spans = [
        keyed_span
        for keyed_span in all_removed_spans
        if keyed_span.span.kind != "syntax" or not _contains_token(pair.new.text, keyed_span.text)
    ]
    for kind in dict.fromkeys(
        keyed_span.span.kind for keyed_span in (*all_removed_spans, *all_added_spans)
    ):
        removed_spans = [
            keyed_span for keyed_span in all_removed_spans if keyed_span.span.kind == kind
        ]
        added_spans = [keyed_span for keyed_span in all_added_spans if keyed_span.span.kind == kind]
        if kind == "syntax" and not removed_spans:
            continue
        is_format_change = all(
            _is_content_preserved(keyed_span, pair.new, converted_contents)
            for keyed_span in removed_spans
        ) and all(
            _is_content_preserved(keyed_span, pair.old, converted_contents)
            for keyed_span in added_spans
        )
        check = MARKUP if is_format_change else _CHECKS_BY_KIND[kind]
        added_texts = [keyed_span.text for keyed_span in added_spans]
        yield check.create_finding(
            pair,
            describe_change([keyed_span.text for keyed_span in removed_spans], added_texts),
            permitted_by=_get_permissions(
                pair, kind, is_format_change=is_format_change, is_removal=not added_spans
            ),
            repair=_build_repair(
                pair, removed_spans, added_spans, is_format_change=is_format_change
            ),
            added_texts=added_texts,
        )


def _contains_token(text: str, token: str) -> bool:
    """Return whether `text` has `token`, ignoring a possessive and the token's first letter."""
    stem = token.partition("'")[0]
    return stem in text or (stem[0].isalpha() and stem[1:] in text)


def _is_content_preserved(
    keyed_span: _KeyedSpan, other_range: SentenceRange, converted_contents: set[str]
) -> bool:
    """Return whether `other_range` has the span's content, in another format or as plain text.

    A layout span, or a span with empty content, has nothing to lose and always passes.
    """
    if keyed_span.span.kind == "layout" or keyed_span.span.content == "":
        return True
    if keyed_span.span.content is None:
        return keyed_span.text in other_range.text
    content = keyed_span.content
    is_inline_code = keyed_span.span.kind == "code" and "\n" not in content
    return content in converted_contents or (is_inline_code and content in other_range.text)


def _get_permissions(
    pair: AlignedPair, kind: SpanKind, *, is_format_change: bool, is_removal: bool
) -> Permissions:
    """Return the permissions that allow a change to the spans of `kind` in `pair`.

    `is_format_change` is whether the content of all changed spans is intact. `is_removal` is
    whether spans were only removed.
    """
    check = _CHECKS_BY_KIND[kind]
    if not is_format_change:
        # A removed span may be a detail that was cut. An added span needs its own permission.
        return ("details", *check.permitted_by) if is_removal else check.permitted_by
    kind_permission, *other_permissions = check.permitted_by
    permissions: Permissions = ("layout", kind_permission)
    if is_removal:
        permissions += ("details",)
    permissions += tuple(other_permissions)
    if kind in ("layout", "tags") and not pair.old:
        permissions += ("invented",)  # An added sentence can have its own formatting.
    return permissions


def _build_repair(
    pair: AlignedPair,
    removed_spans: list[_KeyedSpan],
    added_spans: list[_KeyedSpan],
    *,
    is_format_change: bool,
) -> list[Edit]:
    """Return the edits that restore `removed_spans` and delete `added_spans`, if that is safe.

    The list is empty otherwise. `is_format_change` is whether the content of all these spans is
    intact.
    """
    removed_texts = sorted(keyed_span.text for keyed_span in removed_spans)
    if len(removed_spans) > 1 and removed_texts == sorted(
        keyed_span.text for keyed_span in added_spans
    ):
        return []  # Positional arguments were reordered together with the words around them.
    if [keyed_span.span.nesting for keyed_span in removed_spans] == [
        keyed_span.span.nesting for keyed_span in added_spans
    ]:
        return [
            (*new_span.text_range, old_span.text)
            for old_span, new_span in zip(removed_spans, added_spans, strict=True)
        ]
    if is_format_change and not removed_spans and _is_removable_formatting(pair, added_spans):
        return [
            (*keyed_span.text_range, keyed_span.content if keyed_span.span.kind == "code" else "")
            for keyed_span in added_spans
        ]
    if not added_spans and all(
        keyed_span.span.kind == "code" and _occurs_once_as_word(keyed_span.content, pair.new.text)
        for keyed_span in removed_spans
    ):
        return [_build_code_mark_edit(keyed_span, pair.new) for keyed_span in removed_spans]
    return pair.build_revert_edits(
        [keyed_span.text_range for keyed_span in removed_spans],
        [keyed_span.text_range for keyed_span in added_spans],
    )


def _is_removable_formatting(pair: AlignedPair, added_spans: list[_KeyedSpan]) -> bool:
    """Return whether deleting `added_spans` leaves valid text.

    A block marker can be deleted before a whole segment, but not if a sentence became a list.
    """
    is_segment_edit = bool(pair.old) and pair.old.parent.excludes_block_markup
    can_remove_block_marker = is_segment_edit and "\n" not in pair.new.text.strip()
    return all(
        keyed_span.span.kind in ("code", "layout", "tags")
        and (can_remove_block_marker or not keyed_span.span.ends_segment)
        for keyed_span in added_spans
    )


def _occurs_once_as_word(code: str, text: str) -> bool:
    """Return whether `code` occurs once in `text`, and not next to a letter, digit or backtick."""
    if not code or text.count(code) != 1:
        return False
    start = text.index(code)
    end = start + len(code)
    adjacent_characters = text[start - 1 : start] + text[end : end + 1]
    return not any(character.isalnum() or character == "`" for character in adjacent_characters)


def _build_code_mark_edit(code_span: _KeyedSpan, new_range: SentenceRange) -> Edit:
    """Return the edit that puts the marks of `code_span` back around its content in `new_range`."""
    start = new_range.text.index(code_span.content)
    return *new_range.to_absolute_range(start, start + len(code_span.content)), code_span.text


def _find_unpaired_marks(pair: AlignedPair, old_spans: list[_KeyedSpan]) -> list[Range]:
    """Return every range of each mark that is paired in the source but literal in the edit."""
    paired_marks = {
        keyed_span.text[0] for keyed_span in old_spans if keyed_span.text[:1] in _PAIRED_MARKS
    }
    unpaired_marks = {
        mark for mark in paired_marks if mark in pair.new.prose and mark not in pair.old.prose
    }
    if not unpaired_marks:
        return []
    return [
        pair.new.to_absolute_range(offset, offset + 1)
        for offset, character in enumerate(pair.new.text)
        if character in unpaired_marks
    ]


def _are_links_swapped(old_spans: list[_KeyedSpan], new_spans: list[_KeyedSpan]) -> bool:
    old_links = [keyed_span.key for keyed_span in old_spans if keyed_span.span.kind == "links"]
    new_links = [keyed_span.key for keyed_span in new_spans if keyed_span.span.kind == "links"]
    return old_links != new_links and sorted(old_links) == sorted(new_links)


def _find_reordered_placeholders(comparison: Comparison) -> Iterator[Finding]:
    """Report each paragraph that reorders spans whose order matters, such as template tags."""
    for paragraph, _ in comparison.paragraphs:
        if paragraph.old.text == paragraph.new.text or not paragraph.new:
            continue
        old_keys, new_keys = (
            _list_order_sensitive_keys(paragraph.old),
            _list_order_sensitive_keys(paragraph.new),
        )
        if old_keys != new_keys and sorted(old_keys) == sorted(new_keys):
            reason = f"the model changed the order of {quote_texts(*old_keys)}"
            yield PLACEHOLDERS.create_finding(paragraph, reason)


def _list_order_sensitive_keys(sentences: SentenceRange) -> list[str]:
    """Return the keys of the spans that must keep their order, such as `{% if %}`."""
    return [
        keyed_span.key
        for keyed_span in _list_keyed_spans(sentences)
        if is_order_sensitive(keyed_span.span, sentences.parent.text)
    ]


def _find_broken_nesting(comparison: Comparison) -> Iterator[Finding]:
    """Report the first unbalanced tag, if the edit has more of them than the source."""
    closed_pair_names = {span.pair_name for span in comparison.old.spans if span.nesting < 0}
    old_unbalanced = _list_unbalanced_spans(comparison.old, closed_pair_names)
    new_unbalanced = _list_unbalanced_spans(comparison.new, closed_pair_names)
    if len(new_unbalanced) > len(old_unbalanced):
        span = new_unbalanced[0]
        paragraph = next(
            pair for pair, _ in reversed(comparison.paragraphs) if pair.new.start <= span.start
        )
        tag = quote_texts(comparison.new.text[span.start : span.end])
        yield TAGS.create_finding(paragraph, f"the model left {tag} unbalanced", permitted_by=())


def _list_unbalanced_spans(text: ParsedText, closed_pair_names: set[str]) -> list[Span]:
    """Return the misplaced closing spans, then the unclosed spans in `closed_pair_names`."""
    open_spans: list[Span] = []
    misplaced_spans = []
    for span in text.spans:
        if span.nesting > 0:
            open_spans.append(span)
        elif span.nesting < 0 and open_spans and open_spans[-1].pair_name == span.pair_name:
            open_spans.pop()
        elif span.nesting < 0:
            misplaced_spans.append(span)
    return misplaced_spans + [span for span in open_spans if span.pair_name in closed_pair_names]


MARKUP = Check(
    name=CheckName.MARKUP,
    find=find_span_changes,
    permitted_by=("layout",),
    retry_hint="Keep the formatting marks as they are.",
    hint_requires_declared_step=True,
    masks_spans_on_retry=True,
)
CODE = Check(
    name=CheckName.CODE,
    find=find_span_changes,
    permitted_by=("code",),
    permitted_message="code was added, removed or changed",
    masks_spans_on_retry=True,
)
SYNTAX = Check(
    name=CheckName.SYNTAX,
    find=find_span_changes,
    permitted_by=("code", "replaces"),
    if_named_in_instruction="doubt",
    permitted_message="a token that is not a word was added, removed or changed",
    masks_spans_on_retry=True,
)
LINKS = Check(
    name=CheckName.LINKS,
    find=find_span_changes,
    permitted_by=("links",),
    permitted_message="a link was added, removed or changed",
    masks_spans_on_retry=True,
)
MAIL = Check(
    name=CheckName.MAIL,
    find=find_span_changes,
    permitted_by=("mail", "replaces"),
    if_named_in_instruction="permit",
    permitted_message="a mail address was added, removed or changed",
    can_repair_rewording=False,
)
TAGS = Check(
    name=CheckName.TAGS,
    find=find_span_changes,
    permitted_by=("tags",),
    permitted_message="a tag was added, removed or changed",
    masks_spans_on_retry=True,
)
MATHS = Check(
    name=CheckName.MATHS,
    find=find_span_changes,
    permitted_by=("maths",),
    permitted_message="a formula was added, removed or changed",
    masks_spans_on_retry=True,
)
PLACEHOLDERS = Check(
    name=CheckName.PLACEHOLDERS,
    find=find_span_changes,
    permitted_by=("placeholders",),
    permitted_message="a placeholder was added, removed or changed",
    masks_spans_on_retry=True,
)
FRONT_MATTER = Check(
    name=CheckName.FRONT_MATTER,
    find=find_span_changes,
    permitted_by=("front_matter",),
    permitted_message="the front matter was added, removed or changed",
)
_CHECKS_BY_KIND: dict[SpanKind, Check] = {
    "layout": MARKUP,
    "code": CODE,
    "syntax": SYNTAX,
    "links": LINKS,
    "mail": MAIL,
    "tags": TAGS,
    "maths": MATHS,
    "placeholders": PLACEHOLDERS,
    "front_matter": FRONT_MATTER,
}
