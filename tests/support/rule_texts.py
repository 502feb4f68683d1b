"""Texts that the tests of length limits, banned words and reviews share."""

LONG_DESCRIPTION = (
    "This sturdy steel bottle keeps your drinks cold for a whole day, wherever you take it to."
)
SHORT_DESCRIPTION = "This steel bottle keeps drinks cold all day."


def build_long_text(extra_text=""):
    """Return six paragraphs that need several sections. `extra_text` ends the third."""
    paragraphs = [
        f"The {name} of the mill turns slowly, and the water runs over it all day long. " * 12
        for name in "wheel stone shaft gear belt sail".split()
    ]
    paragraphs[2] += extra_text
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs)
