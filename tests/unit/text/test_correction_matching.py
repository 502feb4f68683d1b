"""Applying a reply that contains only the corrected sentences to its passage."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.editing.replies.changed_sentences import apply_changed_sentences
from redraft.model import ReplyRejectedError

PASSAGE = "We opens at nine. Parking is free. The café sell soup.\n\nDogs is welcome. Bring a coat."
LONG_SENTENCE = "The shop is open on most days of the week, and parking is free."
CORRECTED_PASSAGE = (
    "We open at nine. Parking is free. The café sells soup.\n\nDogs are welcome. Bring a coat."
)
WORDS = "apple river stone cloud table music green window forest candle paper winter".split()
WORD_LISTS = st.lists(st.sampled_from(WORDS), min_size=5, max_size=9, unique=True)


@pytest.mark.parametrize(
    "reply",
    [
        "We open at nine.\nThe café sells soup.\nDogs are welcome.",
        "Dogs are welcome.\nThe café sells soup.\nWe open at nine.",
        "- We open at nine.\n- The café sells soup.\n- Dogs are welcome.",
        "1. We open at nine.\n\n2. The café sells soup.\n\n3. Dogs are welcome.\n",
        "We open at nine. The café sells soup. Dogs are welcome.",
        "We open at nine.\nUNCHANGED\nThe café sells soup.\nDogs are welcome.\nUNCHANGED",
        "Here are my corrections:\nWe open at nine.\nThe café sells soup.\nDogs are welcome.",
        CORRECTED_PASSAGE.replace(". ", ".\n"),
        CORRECTED_PASSAGE,
        '"We open at nine."\n“The café sells soup.”\n"Dogs are welcome."',
        "We opens at nine. -> We open at nine.\nThe café sells soup. (changed)\nDogs are welcome.",
        "Original: We opens at nine.\nCorrected: We open at nine.\nThe café sells soup.\n"
        'Dogs are welcome.\n\nNote: "Parking is free." needed no work.',
    ],
)
def test_sentences_are_matched_in_any_order_and_reply_format(reply):
    assert apply_changed_sentences(PASSAGE, reply) == CORRECTED_PASSAGE


@pytest.mark.parametrize(
    ("passage", "reply", "expected"),
    [
        (
            "We chose plan B. Dogs is welcome.",
            "Dogs are welcome.",
            "We chose plan B. Dogs are welcome.",
        ),
        ("He said, “We opens. It is free.”", "We open.", "He said, “We open. It is free.”"),
        ("(We open. It are free.) Go.", "It is free.", "(We open. It is free.) Go."),
        (
            "Oui. « On allait au bbar. » Fin.",
            "« On allait au bar. »",
            "Oui. « On allait au bar. » Fin.",
        ),
        ("Buy teh milk\nCall teh vet", "Buy the milk\nCall the vet", "Buy the milk\nCall the vet"),
        ("Is it open. Come in.", "Is it open?", "Is it open? Come in."),
        (
            "Press teh key. Wait. Press teh key.",
            "Press the key.",
            "Press the key. Wait. Press the key.",
        ),
        (
            "The server send it to the client. Wait. The client sends it to the server.",
            "The server sends it to the client.",
            "The server sends it to the client. Wait. The client sends it to the server.",
        ),
        (
            "Mug 1 have a lid. Mug 2 has a lid.",
            "Mug 1 has a lid.",
            "Mug 1 has a lid. Mug 2 has a lid.",
        ),
        ("Me and him goed their.", "He and I went there.", "He and I went there."),
        (
            "วันนี้อากาศดี เราจะไปปสวนตอนบ่าย แล้วกลับบ้าน",
            "เราจะไปสวนตอนบ่าย",
            "วันนี้อากาศดี เราจะไปสวนตอนบ่าย แล้วกลับบ้าน",
        ),
        (PASSAGE, "UNCHANGED", PASSAGE),
        (PASSAGE, "**Unchanged.**", PASSAGE),
        (
            "It rained we stayed in. The cat slept.",
            "It rained.\nWe stayed in.",
            "It rained. We stayed in. The cat slept.",
        ),
        (
            "We stayed in. Because it rained. The cat slept.",
            "We stayed in because it rained.",
            "We stayed in because it rained. The cat slept.",
        ),
        (
            "The red mug hold 3 cups. The blue mug hold 4 cups. The big mug hold 5 cups.",
            "The blue mug holds 4 cups.",
            "The red mug hold 3 cups. The blue mug holds 4 cups. The big mug hold 5 cups.",
        ),
        (
            "Press teh button. Wait for it. Press teh button. Go home.",
            "Press the button.\nPress the button.",
            "Press the button. Wait for it. Press the button. Go home.",
        ),
        (
            "今天天气很好。我门去公园。你来吗？",
            "我们去公园。",
            "今天天气很好。我们去公园。你来吗？",
        ),
        (
            "Setup\n\nRun `a. B` frist. Wait.",
            "Run `a. B` first.",
            "Setup\n\nRun `a. B` first. Wait.",
        ),
    ],
)
def test_only_matched_sentences_are_replaced(passage, reply, expected):
    assert apply_changed_sentences(passage, reply) == expected


@pytest.mark.parametrize(
    ("passage", "reply"),
    [
        ("We open at nine. No reservations needed. Come in.", "No corrections needed."),
        ("Turn it left to lock it. Turn ti lfet to unlok it.", "Turn it left to unlock it."),
        ("Name\n\nIt holds tea\n\nIt hold tea", "It holds tea"),
        (
            "It support many systems, and is fast and\nsmall too. Go.",
            "It supports many systems, and is fast and",
        ),
        (
            "We opens. Me and him goed their yesturday. Come in now.",
            "We open.\nHe and I went there yesterday.",
        ),
        (PASSAGE, "All sentences are correct."),
        (
            f"{LONG_SENTENCE} Our latest headline It are big, and {LONG_SENTENCE} Go.",
            f"{LONG_SENTENCE}\nIt is big, and {LONG_SENTENCE}",
        ),
        ("Shop hit by 'late opening' row The owner is sorry.", "Shop is hit by 'late opening' row"),
        (
            f"It rain.\n\nOur news {LONG_SENTENCE.replace('most', 'mots')}",
            f"It rains.\n{LONG_SENTENCE}",
        ),
    ],
)
def test_ambiguous_match_rejects_reply(passage, reply):
    with pytest.raises(ReplyRejectedError):
        apply_changed_sentences(passage, reply)


@settings(max_examples=60)
@given(st.lists(WORD_LISTS, min_size=1, max_size=12, unique_by=frozenset), st.data())
def test_any_subset_of_corrections_is_matched(word_lists, data):
    sentences = [f"Item {index} has {' '.join(words)}." for index, words in enumerate(word_lists)]
    incorrect_indexes = sorted(data.draw(st.sets(st.integers(0, len(sentences) - 1), min_size=1)))
    passage = " ".join(
        sentence.replace("has", "have") if index in incorrect_indexes else sentence
        for index, sentence in enumerate(sentences)
    )

    assert apply_changed_sentences(
        passage, "\n".join(sentences[index] for index in incorrect_indexes)
    ) == " ".join(sentences)
