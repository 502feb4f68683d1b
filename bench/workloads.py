"""The standard job, generated texts of a given size, and generated typos."""

STANDARD_STEPS = ["quick -> swift", "swift -> rapid", "rapid -> brisk"]
"""The scripted model executes an instruction `old -> new` by replacing `old` with `new`."""
MARKDOWN_SECTION_TEMPLATE = (
    "## Part {n}\n\nA cat [sat](/{n}) on `mat`. It purred.\n\n```\nx = {n}\n```\n\n"
    + "It was a day like any other for the cat. " * 20
    + "\n\n"
)


def build_standard_text(order_number, max_length=1024):
    """Return repetitions of one sentence. `order_number` makes the text unique."""
    sentence = (
        f"Our quick review of order {order_number} found that the parcel left the depot on time. "
    )
    text = (sentence * (max_length // len(sentence) + 1))[:max_length]
    return text.rsplit(".", 1)[0] + "."


def repeat_template(template, size_bytes):
    """Repeat `template` up to about `size_bytes`, with `{n}` as the index of the repetition."""
    repetition_count = size_bytes // len(template.format(n=100_000).encode())
    return "".join(template.format(n=index) for index in range(repetition_count))


def swap_adjacent_letters(word, rng):
    """Return `word` with two random neighbouring letters exchanged, but not the first or last."""
    index = rng.randrange(1, len(word) - 2)
    return word[:index] + word[index + 1] + word[index] + word[index + 2 :]
