"""Requests whose text contains a name, so that a test can map each model call to its job."""

SECTION_COUNT = 12
SECTIONS_STEP = {"instruction": "cat -> dog", "scope": "sections"}


def build_sentence(job_name):
    return f"Part 0 of {job_name} is about a cat."


def build_document(job_name, section_count=SECTION_COUNT):
    """Return a text in which each paragraph is long enough to need its own model call."""
    paragraph = "Part {} of {} is about a cat. " + "It sat on the mat all day. " * 55
    return "\n\n".join(paragraph.format(index, job_name).strip() for index in range(section_count))


def build_requests(job_count, build_text=build_sentence, *, prefix="a", **fields):
    """Return requests whose job names are "{prefix}-0", "{prefix}-1" and so on."""
    return [
        {"text": build_text(f"{prefix}-{index}"), "steps": [SECTIONS_STEP], **fields}
        for index in range(job_count)
    ]


def get_job_name(call):
    """Return the name in the passage of an edit call."""
    return call.passage.split()[3]
