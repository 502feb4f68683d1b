"""String similarity scores.

Inputs are truncated, because rapidfuzz takes quadratic time and does not release the GIL.
"""

from rapidfuzz import fuzz

_MAX_COMPARED_LENGTH = 4000
_MAX_NEEDLE_LENGTH, _MAX_HAYSTACK_LENGTH = 500, 20_000


def score_similarity(first_text: str, second_text: str, min_score: float = 0) -> float:
    """Return a score from 0 to 100, or 0 if it is below `min_score`. Long texts are truncated."""
    return fuzz.ratio(
        first_text[:_MAX_COMPARED_LENGTH],
        second_text[:_MAX_COMPARED_LENGTH],
        score_cutoff=min_score,
    )


def score_containment(needle: str, haystack: str) -> float:
    """Return the similarity, from 0 to 100, of `needle` to its best match in `haystack`.

    Long texts are truncated. If `needle` is the longer text, the two exchange roles.
    """
    return fuzz.partial_ratio(needle[:_MAX_NEEDLE_LENGTH], haystack[:_MAX_HAYSTACK_LENGTH])
