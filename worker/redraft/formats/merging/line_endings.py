"""Preserves the bytes of a corrected file in the output of the line-based mergers.

`base_file` is the previous output, `their_file` is that output with manual corrections, and
`our_file` is the new output.
"""

from redraft.formats.entry_file import LINE, EntryFile
from redraft.text.diffs import diff_sequences


def finalize_merged_text(
    text: str, base_file: EntryFile, their_file: EntryFile, our_file: EntryFile
) -> str:
    """Return the merged `text` with the line endings of `their_file`.

    If `our_file` equals `base_file`, return the source of `their_file` instead.
    """
    return (
        their_file.source
        if our_file.source == base_file.source
        else _restore_line_endings(text, their_file)
    )


def _restore_line_endings(text: str, their_file: EntryFile) -> str:
    """Return `text` with the line endings of `their_file` on their common lines.

    `text` has uniform line endings, so it changes only if `their_file` has mixed line endings.
    """
    lines, their_lines = (list(LINE.finditer(source)) for source in (text, their_file.source))
    their_endings = {line[0][len(line[1]) :] for line in their_lines} - {""}
    if len(their_endings) < 2:
        return text
    output_lines, line_index, their_line_index = [line[0] for line in lines], 0, 0
    differences = diff_sequences([line[1] for line in lines], [line[1] for line in their_lines])
    for start, end, _, their_end in [*differences, (len(lines), 0, 0, 0)]:
        for index in range(line_index, start):
            line, their_line = lines[index], their_lines[their_line_index + index - line_index]
            if line[0] != line[1] and their_line[0] != their_line[1]:  # Both have a line ending.
                output_lines[index] = their_line[0]
        line_index, their_line_index = end, their_end
    return "".join(output_lines)
