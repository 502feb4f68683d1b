"""The `keep` check: a reply removes or alters one of the request's `keep` terms.

A `keep` term is a string that must survive the edit verbatim. A pair is some source sentences
(`old`) aligned with their edit (`new`). It `is_similar` if only a few words differ.
"""

from collections.abc import Iterator

from redraft.editing.checks.base import Check, Finding, quote_texts
from redraft.editing.replies.comparison import AlignedPair, Comparison
from redraft.protocol.checks import CheckName
from redraft.text.words import collapse_whitespace


def find_removed_keep_terms(comparison: Comparison) -> Iterator[Finding]:
    """Report each pair whose edit has fewer occurrences of a `keep` term than its source.

    A term is checked only if its count in the whole text decreased. A reworded pair that still has
    the term is not reported, and neither is a deleted pair if the term remains elsewhere.
    """
    if not comparison.keep_terms:
        return
    old_text = collapse_whitespace(comparison.old.text)
    new_text = collapse_whitespace(comparison.new.text)
    for term in comparison.keep_terms:
        if new_text.count(term) >= old_text.count(term):
            continue
        for pair in comparison.changed_pairs:
            old_count = collapse_whitespace(pair.old.text).count(term)
            new_count = collapse_whitespace(pair.new.text).count(term)
            if new_count >= old_count:
                continue
            # A rewording may replace a repeated term by a pronoun, if one occurrence remains.
            if pair.is_similar or (pair.new and not new_count) or term not in new_text:
                yield _report_removed_term(pair, term)


def _report_removed_term(pair: AlignedPair, term: str) -> Finding:
    """Return the finding for `term`, with a repair that reverts the changes to `term`.

    A step that summarizes may remove the term, but not from a pair that `is_similar`.
    """
    term_ranges = [
        pair.old.to_absolute_range(offset, offset + len(term))
        for offset in range(len(pair.old.text))
        if pair.old.text.startswith(term, offset)
    ]
    return KEEP.create_finding(
        pair,
        f"the model did not keep {quote_texts(term)}",
        permitted_by=() if pair.is_similar else KEEP.permitted_by,
        repair=pair.build_revert_edits(term_ranges),
    )


KEEP = Check(
    name=CheckName.KEEP,
    find=find_removed_keep_terms,
    permitted_by=("summary",),
    is_excusable_by_rules=False,
    masks_spans_on_retry=True,
    masks_keep_terms_on_retry=True,
)
