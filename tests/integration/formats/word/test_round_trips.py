"""Rejecting the tracked changes restores the original, and accepting them produces the edit."""

import re
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.formats.word.file import WordFile
from tests.support.word import flatten_docx, get_change_ids, resolve_changes, unzip_members
from tests.support.word_samples import (
    ALL_DOCX_PARAMS,
    ALL_FEATURES_DOCX,
    MAIN_PART,
    PUBLIC_DOCX_PARAMS,
)


def mutate_text(text, random):
    """Replace, insert and delete random words. Keep the markers, and a word in each link."""
    parts = re.split(r"(</?[ga]\d+>|\{%\d+%\})", text)
    for index in range(0, len(parts), 2):
        words = re.findall(r"\w+|\W", parts[index])
        for _ in range(random.randrange(3)):
            start = random.randint(0, len(words))
            replacement = random.choices(
                ["new", " ", " ", "é", ",", "&", "猫"], k=random.randrange(4)
            )
            words[start : start + random.randrange(4)] = replacement
        needs_word = parts[index].strip() and (index == 0 or parts[index - 1].startswith("<a"))
        if needs_word and not any(map(str.isalnum, words)):
            words.append("x")
        parts[index] = "".join(words)
    return "".join(parts) + ("" if parts[0].strip() else "x")


def normalize_markers(text):
    """Return `text` without its emphasis tags, marker numbers, and leading and trailing objects."""
    unemphasized_text = re.sub(r"</?g\d+>", "", text)
    return re.sub(r"(\{%\d+%\})+", "\0", re.sub(r"(</?a)\d+", r"\1", unemphasized_text)).strip(
        " \0"
    )


def check_round_trip(content, random):
    """Apply random edits to `content`, check the results, and return the tracked version."""
    word_file = WordFile(content)
    locations = random.sample(list(word_file.texts), min(len(word_file.texts), 20))
    edits = {location: mutate_text(word_file.texts[location], random) for location in locations}
    tracked_docx, skip_reasons = word_file.apply_edits(edits)
    clean_docx, _ = word_file.apply_edits(edits, clean=True)

    assert skip_reasons == {}
    assert flatten_docx(resolve_changes(tracked_docx, accept=False)) == flatten_docx(
        resolve_changes(content, accept=False)
    )
    assert flatten_docx(resolve_changes(tracked_docx, accept=True)) == flatten_docx(clean_docx)
    assert {
        location: normalize_markers(text) for location, text in WordFile(clean_docx).texts.items()
    } == {location: normalize_markers(text) for location, text in (word_file.texts | edits).items()}
    duplicate_id_counts = [
        len(ids) - len(set(ids)) for ids in map(get_change_ids, (content, tracked_docx, clean_docx))
    ]
    assert max(duplicate_id_counts) == duplicate_id_counts[0]
    empty_change_pattern = re.compile(rb"<w:(?:ins|del|moveTo) [^>]*/>")
    main_parts = [
        unzip_members(version)[MAIN_PART] for version in (content, tracked_docx, clean_docx)
    ]
    assert len({len(empty_change_pattern.findall(xml)) for xml in main_parts}) == 1
    return tracked_docx


@settings(max_examples=30)
@given(st.randoms(use_true_random=True))
def test_two_consecutive_edits_round_trip(random):
    check_round_trip(check_round_trip(ALL_FEATURES_DOCX, random), random)


@pytest.mark.parametrize("content", PUBLIC_DOCX_PARAMS)
@settings(max_examples=2)
@given(random=st.randoms(use_true_random=True))
def test_edit_of_public_sample_round_trips(content, random):
    check_round_trip(content, random)


@pytest.mark.parametrize("content", ALL_DOCX_PARAMS)
def test_unedited_members_keep_their_bytes(content):
    word_file = WordFile(content)
    assert (
        word_file.apply_edits(word_file.texts)
        == word_file.apply_edits(word_file.texts, clean=True)
        == (content, {})
    )

    location, text = next(iter(word_file.texts.items()))
    original_members, edited_members = (
        [
            (member.filename, member.date_time, member.compress_type, member.external_attr)
            + (() if member.filename == MAIN_PART else (member.CRC,))
            for member in ZipFile(BytesIO(version)).infolist()
        ]
        for version in (content, word_file.apply_edits({location: f"New {text}"})[0])
    )
    assert original_members == edited_members
