"""Each pass of the sentence aligner."""

import pytest

from redraft.text.alignment import Sentence, align_sentences, align_translation

PUMP = "The pump starts when the tank is half empty. "
VALVE = "Close the red valve before you leave the building. "
LIGHT = "A green light shows that everything works. "


def create_sentences(texts):
    return [Sentence(text, paragraph_index=0) for text in texts]


def align_texts(old_texts, new_texts):
    return align_sentences(
        create_sentences(old_texts), create_sentences(new_texts), can_join_paragraphs=False
    )


def list_indexes(links):
    return [(list(link.old_indexes), list(link.new_indexes)) for link in links]


@pytest.mark.parametrize(
    ("new_texts", "expected"),
    [
        ([PUMP.replace("starts", "runs"), VALVE], [([0], [0]), ([1], [1])]),
        ([VALVE], [([0], []), ([1], [0])]),
        ([PUMP, LIGHT, VALVE], [([0], [0]), ([], [1]), ([1], [2])]),
        (["The tank is half empty. ", "The pump starts. ", VALVE], [([0], [0, 1]), ([1], [2])]),
    ],
    ids=["substitution", "deletion", "insertion", "split"],
)
def test_sentences_are_linked_by_shared_words(new_texts, expected):
    assert list_indexes(align_texts([PUMP, VALVE], new_texts)) == expected


def test_moved_sentence_is_linked_at_its_new_index():
    links = align_texts([PUMP, VALVE, LIGHT], [VALVE, LIGHT, PUMP])

    assert list_indexes(links) == [([1], [0]), ([2], [1]), ([0], [2])]
    assert [link.is_moved for link in links] == [False, False, True]


def test_paraphrase_without_shared_words_is_linked_by_length():
    links = align_texts([PUMP, VALVE], [PUMP, "Shut off our crimson tap prior to going home. "])

    assert list_indexes(links) == [([0], [0]), ([1], [1])]
    assert [link.shares_words for link in links] == [True, False]


def test_translation_that_merges_two_sentences_is_linked_by_length():
    translation = [
        "Pumpen starter, når tanken er halvt tom. ",
        "Luk den røde ventil, før du forlader bygningen, og et grønt lys viser, at alt virker. ",
    ]
    old_sentences, new_sentences = (
        create_sentences([PUMP, VALVE, LIGHT]),
        create_sentences(translation),
    )

    links = align_translation(old_sentences, new_sentences, 1.04, can_join_paragraphs=False)
    assert list_indexes(links) == [([0], [0]), ([1, 2], [1])]
