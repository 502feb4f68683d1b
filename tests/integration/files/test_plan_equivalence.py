"""Editing a file whole, in parts or by changed entries yields equal text, notices and error."""

import asyncio
import csv
import io
import json
import re
from itertools import cycle
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redraft.editing.job import EditJob
from redraft.editing.rules.violations import RuleViolation
from redraft.files.changes_plan import plan_changes
from redraft.files.options import FileOptions
from redraft.files.plan import JobOutput, plan_file
from redraft.files.sources.factory import create_source
from redraft.files.sources.source import File
from redraft.protocol.errors import JobError, JobFailed
from redraft.protocol.events import Revision
from redraft.protocol.requests import FoldRequest
from redraft.protocol.results import Result
from tests.support.editing import FunctionModel, create_paragraph_responder
from tests.support.word import build_plain_docx, render_redline

UNCHANGED_TEXTS = ["The shop is open today.", "Nothing is wrong here.", "Come back next week."]
EDITS = {
    "Feed teh cat.": "Feed the cat.",
    "Close teh door": "Close the door.",
    "See teh very long list of all the things that you can buy in our shop": (
        "See the very long list of all the things that you can buy in our shop."
    ),
    "We need 3 boxes.": "We need 4 boxes.",
    "It is teh end. We sold 7 cups.": "It is the end. We sold 8 cups.",
    "Ask the caretaker, Jon Berg.": "Ask the caretaker, John Berg.",
    "Use *teh* star, 2 * 3.": "Use the star, 2 * 3.",
    "Hello {name}, see teh news.": "Hello, see the news.",
    "Buy teh cheap cup.": "Buy the cheap cup.",
}
TRANSLATIONS = {
    "Open the door.": "Öffne die Tür.",
    "Close the window.": "Schließe das Fenster.",
    "We need 3 boxes.": "Wir brauchen 4 Kisten.",
    "Have a nice day.": "Schönen Tag noch.",
}
REDACTIONS = {
    "Ask Ida Novak today.": "Ask [NAME] today.",
    "Write to ida@example.org soon.": "Write to [EMAIL] soon.",
    "Write to bob@example.org now.": "Write to bob@example.org now.",
}


def render_markdown(texts):
    layouts = ["{}", "## {}", "- {}", "> {}", "| Item |\n|---|\n| {} |"]
    blocks = [layouts[index % 5].format(text) for index, text in enumerate(texts)]
    return "\n\n".join([*blocks, "```\nteh\n```", "<!-- Ida Novak -->"]) + "\n"


def render_html(texts):
    tags = ["p", "h2", "li"]
    return "".join(
        f"<{tag}>{text}</{tag}>\n" for tag, text in zip(cycle(tags), texts, strict=False)
    )


def render_json(texts):
    return json.dumps({"@@locale": "en", "items": [{"title": text} for text in texts]})


def render_csv(texts):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([("id", "title"), *enumerate(texts)])
    return buffer.getvalue()


def render_po(texts, *, is_template=False):
    header = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=CHARSET\\n"\n'
    messages = (
        f'msgctxt "{index}"\nmsgid "{text}"\nmsgstr "{"" if is_template else text}"\n'
        for index, text in enumerate(texts)
    )
    return "\n".join([header, *messages])


def render_srt(texts):
    cues = (
        f"{number}\n00:{number:02}:00,000 --> 00:{number:02}:01,000\n{text}\n"
        for number, text in enumerate(texts, 1)
    )
    return "\n".join(cues)


RENDERERS = {
    "markdown": render_markdown,
    "html": render_html,
    "plain": "\r\n\r\n".join,
    "json": render_json,
    "csv": render_csv,
    "po": render_po,
    "srt": render_srt,
    "vtt": lambda texts: "WEBVTT\n\n" + render_srt(texts).replace(",000", ".000"),
    "docx": lambda texts: build_plain_docx(*texts),
}
ENTRY_FORMATS = ["json", "csv", "po", "srt", "vtt", "docx"]


class Outcome(NamedTuple):
    """The values that must not depend on splitting. `error` is the code and the first check."""

    content: object = None
    unedited_notices: tuple = ()
    doubts: tuple = ()
    error: tuple | None = None


class SignaturePlugins:
    """The step `sign` appends a signature, and the check `signed` requires the signature."""

    async def run_step(self, name, text, label, accept):
        return await accept(f"{text}\n\nRegards.")

    async def run_check(self, name, source_text, edited_text):
        return [] if "Regards." in edited_text else [RuleViolation(name, "there is no signature")]

    def get_hint(self, name):
        return ""


async def run_job(fields, edits):
    """Run the request `fields` on a model that replaces each paragraph as `edits` maps it."""
    model = FunctionModel(
        create_paragraph_responder(edits), permits="translat" if edits is TRANSLATIONS else ""
    )
    job, revisions = EditJob(FoldRequest(**fields), model, SignaturePlugins(), lambda _: None), {}

    async def record_revisions():
        async for event in job.iter_events():
            if isinstance(event, Revision):
                revisions[event.n] = event.text
            yield event

    try:
        return JobOutput(await job.build_result(record_revisions()), revisions)
    except JobError as error:
        return JobOutput(Result(status="failed", error=error.to_failure()))


def encode_content(content):
    return content.encode() if isinstance(content, str) else content


def edit_file(content, format, request, edits, *, max_text_bytes=1 << 20, previous_content=None):
    """Run a file's plan without a worker. Return its outcome and its number of jobs."""
    options = FileOptions(request, {}, max_text_bytes, omits_tracked_changes=True)
    source = create_source(File(None, encode_content(content)), options, format)
    plan = (
        plan_changes(source, encode_content(previous_content))
        if previous_content
        else plan_file(source)
    )
    job_outputs = [asyncio.run(run_job(fields, edits)) for fields in plan.requests]
    try:
        output = plan.build_output(job_outputs)
    except JobFailed as error:
        failure = error.result.error
        return Outcome(error=(failure.code, failure.breaches[0].check)), len(plan.requests)
    unedited_notices, doubts = (
        tuple(sorted(notice.model_dump_json() for notice in notices))
        for notices in (output.result.unedited, output.result.doubts)
    )
    edited_content = render_redline(output.content) if format == "docx" else output.content
    return Outcome(edited_content, unedited_notices, doubts), len(plan.requests)


@st.composite
def generate_edit_requests(draw, format):
    """Generate the request fields for a file in `format`."""
    steps = draw(st.sampled_from([["proofread"], ["formal"], ["proofread", "formal"]]))
    request = {"steps": steps, "partial": draw(st.booleans())}
    rules = draw(st.sampled_from([{}, {}, {"banned": ["cheap"]}, {"max_words": 500}]))
    if format in ("json", "csv"):
        request["fields"] = ["title"]
        rules = rules | draw(st.sampled_from([{}, {"fields": {"titel": {"max_chars": 5}}}]))
    return request | ({"rules": rules} if rules else {})


@pytest.mark.parametrize("format", RENDERERS)
@settings(max_examples=15)
@given(data=st.data())
def test_changed_entries_produce_the_outcome_of_the_whole_file(format, data):
    added_texts = data.draw(st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=5))
    texts = data.draw(st.permutations([*UNCHANGED_TEXTS, *added_texts]))
    previous_texts = [text if text in UNCHANGED_TEXTS else "An earlier text." for text in texts]
    content, previous_content = RENDERERS[format](texts), RENDERERS[format](previous_texts)
    request = data.draw(generate_edit_requests(format))

    whole_file_outcome, _ = edit_file(content, format, request, EDITS)
    changes_outcome, _ = edit_file(
        content, format, request, EDITS, previous_content=previous_content
    )

    assert changes_outcome == whole_file_outcome


@pytest.mark.parametrize("format", ENTRY_FORMATS)
@settings(max_examples=10)
@given(data=st.data())
def test_a_file_over_the_size_limit_produces_the_outcome_of_one_job(format, data):
    texts = [UNCHANGED_TEXTS[0], *data.draw(st.permutations([*EDITS, "Feed teh cat."]))]
    content, request = RENDERERS[format](texts), data.draw(generate_edit_requests(format))
    max_text_bytes = data.draw(st.integers(290, 310))

    whole_file_outcome, _ = edit_file(content, format, request, EDITS)
    split_outcome, job_count = edit_file(
        content, format, request, EDITS, max_text_bytes=max_text_bytes
    )

    assert job_count > 1
    assert split_outcome == whole_file_outcome


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("step", ["translate:de", "Translate it into German"])
@pytest.mark.parametrize("format", ENTRY_FORMATS)
def test_split_translation_matches_the_whole_file_translation(format, step, partial):
    texts = list(TRANSLATIONS) * 4
    content = render_po(texts, is_template=True) if format == "po" else RENDERERS[format](texts)
    request = {"steps": [step], "partial": partial, "fields": ["title"]}
    max_text_bytes = 270 if format in ("po", "srt", "vtt") else 130

    whole_file_outcome, _ = edit_file(content, format, request, TRANSLATIONS)
    split_outcome, job_count = edit_file(
        content, format, request, TRANSLATIONS, max_text_bytes=max_text_bytes
    )

    assert job_count > 1
    assert split_outcome == whole_file_outcome
    assert (
        "Öffne die Tür." in str(whole_file_outcome.content),
        bool(whole_file_outcome.error),
    ) == (
        partial,
        not partial,
    )


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("rules", [{"max_words": 14}, {"max_chars": 70}])
def test_a_length_limit_applies_to_the_whole_text(rules, partial):
    previous_content = "\n\n".join(UNCHANGED_TEXTS)
    content = f"{previous_content}\n\nFeed teh cat."
    request = {"steps": ["proofread"], "rules": rules, "partial": partial}

    whole_file_outcome, _ = edit_file(content, "markdown", request, EDITS)
    changes_outcome, _ = edit_file(
        content, "markdown", request, EDITS, previous_content=previous_content
    )

    assert changes_outcome == whole_file_outcome
    assert (
        whole_file_outcome.unedited_notices
        if partial
        else whole_file_outcome.error == ("check_failed", *rules)
    )


@pytest.mark.parametrize(
    ("text_suffix", "steps"),
    [("\n\nRegards.", ["proofread"]), ("", ["proofread", {"use": "sign"}])],
)
def test_plugins_receive_the_whole_text_and_unchanged_paragraphs_are_preserved(text_suffix, steps):
    previous_content = f"Buy teh cheap cup.\n\nWe need 3 boxes.{text_suffix}"
    request = {"steps": steps, "rules": {"checks": ["signed"]}}

    changes_outcome, _ = edit_file(
        f"Feed teh cat.\n\n{previous_content}",
        "markdown",
        request,
        EDITS,
        previous_content=previous_content,
    )

    assert changes_outcome == Outcome(
        "Feed the cat.\n\nBuy teh cheap cup.\n\nWe need 3 boxes.\n\nRegards."
    )


def test_links_are_updated_for_a_changed_heading():
    previous_content = "See the [list](#teh-list).\n\n# An old title\n"
    content = previous_content.replace("An old title", "Teh list")
    request, edits = {"steps": ["proofread"]}, {"Teh list": "The list"}

    changes_outcome, _ = edit_file(
        content, "markdown", request, edits, previous_content=previous_content
    )

    assert changes_outcome.content == "See the [list](#the-list).\n\n# The list\n"


def test_a_changed_paragraph_preserves_its_reference_link():
    previous_content = "The shop is open.\n\n[guide]: /guide\n"
    content = f"Read teh [guide] first.\n\n{previous_content}"
    edits = {"Read teh [guide] first.": "Read the guide first."}

    changes_outcome, _ = edit_file(
        content, "markdown", {"steps": ["formal"]}, edits, previous_content=previous_content
    )

    assert "[guide] first." in changes_outcome.content


def test_a_part_of_a_catalog_keeps_the_mnemonic_marker_of_the_catalog():
    previous_content = render_po(["&Open", "&Close"], is_template=True)
    content = render_po(["&Open", "&Close", "E&xit"], is_template=True)

    changes_outcome, _ = edit_file(
        content,
        "po",
        {"steps": ["translate:de"]},
        {"Exit": "Beenden"},
        previous_content=previous_content,
    )

    assert re.findall(r'msgstr "(\S+)"', changes_outcome.content) == ["&Beenden"]


@pytest.mark.parametrize("format", RENDERERS)
@settings(max_examples=8)
@given(data=st.data())
def test_a_redaction_of_changed_entries_produces_the_outcome_of_the_whole_file(format, data):
    added_texts = data.draw(st.lists(st.sampled_from(list(REDACTIONS)), min_size=1, unique=True))
    content = RENDERERS[format]([*UNCHANGED_TEXTS, *added_texts])
    previous_content = RENDERERS[format](UNCHANGED_TEXTS)
    request = {"steps": ["redact"], "partial": data.draw(st.booleans()), "fields": ["title"]}

    whole_file_outcome, _ = edit_file(content, format, request, REDACTIONS)
    changes_outcome, _ = edit_file(
        content, format, request, REDACTIONS, previous_content=previous_content
    )

    assert changes_outcome == whole_file_outcome


@pytest.mark.parametrize("format", RENDERERS)
def test_a_redaction_of_changed_entries_fails_on_an_email_in_an_unchanged_entry(format):
    previous_texts = ["Write to bob@example.org now."]
    content = RENDERERS[format]([*previous_texts, "Ask Ida Novak today."])
    previous_content = RENDERERS[format](previous_texts)
    request = {"steps": ["redact"], "fields": ["title"]}

    changes_outcome, _ = edit_file(
        content, format, request, REDACTIONS, previous_content=previous_content
    )

    assert changes_outcome.error == ("check_failed", "contacts")


@pytest.mark.parametrize("editable_texts", [[], ["Feed teh cat."]])
@pytest.mark.parametrize("format", ENTRY_FORMATS)
def test_a_split_file_fails_only_if_no_part_could_be_edited(format, editable_texts):
    edits = {f"We need {count} boxes.": "We need 99 boxes." for count in range(10, 26)}
    content = RENDERERS[format]([*edits, *editable_texts])
    request = {"steps": ["formal"], "fields": ["title"]}

    whole_file_outcome, _ = edit_file(content, format, request, edits | EDITS)
    split_outcome, job_count = edit_file(
        content, format, request, edits | EDITS, max_text_bytes=300
    )

    assert job_count > 1
    assert split_outcome == whole_file_outcome
    assert whole_file_outcome.error == (None if editable_texts else ("check_failed", "numbers"))
