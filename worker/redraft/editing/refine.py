"""Reviews and revises a text until a review approves it."""

from collections.abc import AsyncIterator, Sequence

from redraft.editing.reviewer import Reviewer
from redraft.protocol.events import Review, Revision


async def refine(
    drafts: Sequence[str],
    revision_number: int,
    max_depth: int,
    reviewer: Reviewer,
    review: Review | None = None,
) -> AsyncIterator[Review | Revision]:
    """Yield reviews and revisions until approval, `max_depth` revisions, or a repeated draft.

    `drafts` are the input and its revisions so far. The last has `revision_number`, and `review`
    is its review, if a resumed job already has one.

    A revision that reaches `max_depth` is still reviewed. One that equals an earlier draft is not.
    """
    *earlier_drafts, draft = drafts
    while draft not in earlier_drafts:
        if review is None:
            review = await reviewer.review_draft(draft, revision_number)
            yield review
        if review.approved or len(earlier_drafts) >= max_depth:
            return
        earlier_drafts.append(draft)
        revision_number += 1
        output = await reviewer.revise_draft(
            earlier_drafts,
            review,
            revision_number,
            is_at_max_depth=len(earlier_drafts) >= max_depth,
        )
        yield await output.build_revision(revision_number, review.feedback)
        draft, review = output.text, None
