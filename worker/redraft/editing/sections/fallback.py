"""Keeps the valid sentences of an edit whose errors remain after the last attempt.

A candidate is one attempt's edit of a segment, such as a paragraph. Its `pairs` align source
sentences (`old`) with edited ones (`new`). A finding is a problem that a check reports in a pair.
An error is a rejected finding that is certain, and a doubt is a warning about an accepted edit.
"""

from redraft.editing.replies.candidates import CandidateEdit
from redraft.editing.replies.comparison import AlignedPair, SentenceRange
from redraft.editing.replies.validator import ReplyValidator
from redraft.editing.sections.context import EditContext
from redraft.editing.sections.results import SegmentResult, build_notices


async def revert_invalid_sentences(
    candidate: CandidateEdit, validator: ReplyValidator
) -> SegmentResult:
    """Return `candidate` with each invalid sentence replaced by its source.

    If that is impossible, or the mixed text has an error itself, the whole segment is reverted.

    Reverted text is listed as unedited. A candidate without errors is accepted as it is.
    """
    if not (errors := candidate.errors):
        return SegmentResult.from_candidate(candidate)
    # If a segment has an error, its sentences with only uncertain findings are reverted too.
    invalid_pair_ids = {id(finding.pair) for finding in candidate.rejected_findings}
    if _can_revert_sentences(candidate, invalid_pair_ids, validator.context):
        mixed_text = "".join(
            _get_sentence_text(pair, is_reverted=id(pair) in invalid_pair_ids)
            for pair in candidate.pairs
        ).strip()
        if text := await _validate_mixed_text(candidate, mixed_text, validator):
            doubts = [doubt for doubt in candidate.doubts if id(doubt.pair) not in invalid_pair_ids]
            return SegmentResult(
                candidate.section,
                text,
                candidate.text,
                unedited=build_notices(candidate.rejected_findings, candidate, quotes_source=True),
                doubts=build_notices(doubts, candidate, quotes_source=False),
                models=candidate.models,
            )
    return SegmentResult.from_failure(
        candidate.section, "check_failed", errors[0].check.name, errors[0].reason, candidate.text
    )


def _can_revert_sentences(
    candidate: CandidateEdit, invalid_pair_ids: set[int], context: EditContext
) -> bool:
    """Return whether source sentences fit into the edit, and an edited one would remain."""
    valid_pairs = [pair for pair in candidate.pairs if id(pair) not in invalid_pair_ids]
    # Outside a translation, a sentence with no word of its source may be part of a refusal.
    if context.target_language is None and any(
        pair.old and pair.new and not pair.shares_words for pair in valid_pairs
    ):
        return False
    if context.policy.may_remove_details or any(map(_changes_block_structure, candidate.pairs)):
        return False
    are_findings_in_sentences = invalid_pair_ids <= set(map(id, candidate.pairs))
    return are_findings_in_sentences and any(pair.old for pair in valid_pairs)


async def _validate_mixed_text(
    candidate: CandidateEdit, mixed_text: str, validator: ReplyValidator
) -> str | None:
    """Return `mixed_text` with the validator's repairs, or None if it still has an error.

    An error that an unedited sentence causes, such as a banned word, is ignored.

    `mixed_text` has both edited and reverted sentences. None is also returned if it validates as
    several segments.
    """
    mixed_edit, *other_segments = await validator.validate_edit(candidate.section, mixed_text)
    has_error = any(not error.check.can_occur_in_source for error in mixed_edit.errors)
    return None if other_segments or has_error else mixed_edit.text


def _changes_block_structure(pair: AlignedPair) -> bool:
    """Return whether `pair` was moved, or its edit has other kinds of block markup."""
    if pair.is_moved:
        return True
    return bool(pair.new) and _get_block_kinds(pair.old) != _get_block_kinds(pair.new)


def _get_block_kinds(sentences: SentenceRange) -> set[str]:
    return {span.kind for span in sentences.spans if span.ends_segment and span.end > span.start}


def _get_sentence_text(pair: AlignedPair, *, is_reverted: bool) -> str:
    """Return one side of `pair`, followed by the longer trailing whitespace of the two sides.

    The side is the source if `is_reverted`, and otherwise the edit. An empty side gives "".
    """
    chosen_side, other_range = (pair.old, pair.new) if is_reverted else (pair.new, pair.old)
    if not chosen_side.text:
        return ""
    separators = (text[len(text.rstrip()) :] for text in (chosen_side.text, other_range.text))
    return chosen_side.text.rstrip() + max(separators, key=len)
