"""A section: the consecutive segments of a document that are sent to the model in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from propcache import cached_property

from redraft.editing.replies.comparison import ParsedText
from redraft.formats.markup.document import Document, Segment
from redraft.text.words import Range, normalize_newlines

_PARAGRAPH_SEPARATOR = "\n\n"


@dataclass(frozen=True)
class Section:
    """Consecutive `segments` of `document`. A segment is a paragraph, heading, cell or label."""

    document: Document
    segments: Sequence[Segment]
    has_markup: bool = False
    """If true, the source range is sent with its markup. Otherwise each segment is a paragraph."""

    @property
    def range(self) -> Range:
        """The start and end offsets in `document.source`."""
        return self.segments[0].start, self.segments[-1].end

    @cached_property
    def texts(self) -> list[str]:
        """The units that are validated and retried separately. With `has_markup` there is one."""
        if self.has_markup:
            return [normalize_newlines(self.document.source[slice(*self.range)])]
        return [self.document.read_segment(segment) for segment in self.segments]

    @cached_property
    def text(self) -> str:
        """The passage to send, before masking."""
        return _PARAGRAPH_SEPARATOR.join(self.texts)

    @cached_property
    def parsed_text(self) -> ParsedText:
        """`text` in the form that checks and rules examine."""
        document = self.document
        segment_starts: Sequence[int] = ()
        if not self.has_markup:
            lengths = (len(text) + len(_PARAGRAPH_SEPARATOR) for text in self.texts[:-1])
            segment_starts = [0, *accumulate(lengths)]
        # Without block markup, a text has the same spans as a fragment and as a whole document.
        can_reuse_spans = self.text == document.source and not any(
            span.ends_segment for span in document.spans
        )
        spans = document.spans if can_reuse_spans else None
        return ParsedText(self.text, document.format, segment_starts, spans)

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether it has its markup, or is plain paragraphs with only whitespace between them."""
        source = self.document.source
        return self.has_markup or (
            all(segment.role == "paragraph" for segment in self.segments)
            and all(
                source[left_segment.end : right_segment.start].isspace()
                for left_segment, right_segment in pairwise(self.segments)
            )
        )

    def get_subsection(self, index: int) -> Section:
        """Return the section that consists of `texts[index]` alone."""
        return self if len(self.texts) == 1 else Section(self.document, [self.segments[index]])
