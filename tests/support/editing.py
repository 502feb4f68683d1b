"""Runs the editor without Redis or a worker, against a model that is a Python function."""

import json
import re

from redraft.editing.document_editor import DocumentEditor
from redraft.editing.job import EditJob
from redraft.editing.sections.concurrency import ignore_progress
from redraft.formats.markup.document import Document
from redraft.model import Reply
from redraft.protocol.errors import JobError
from redraft.protocol.requests import FoldRequest, Step
from tests.support.attempt_loop import InMemoryRetryingModel
from tests.support.processes import REPOSITORY_ROOT
from tests.support.scripted_model import RecordedCall, build_question_reply

NUMBERED_PARAGRAPH = re.compile(r"(?s)(?:\A|(?<=\n\n))(?P<number>\d+\. )?(?P<text>.+?)(?=\n\n|\Z)")


def echo_passage(passage):
    return passage


def fix_typos(passage):
    return passage.replace("teh", "the")


class FunctionModel(InMemoryRetryingModel):
    """The worker's attempt loop, with scripted replies.

    `reply` is a text, a function of the passage, or a list of those with one item per call, of
    which the last is repeated. A classifier question is answered with true if its name contains a
    word of `permits`, or if `permits` is True.
    """

    def __init__(self, reply=echo_passage, permits="", max_attempts=3):
        super().__init__(max_attempts)
        self._replies = list(reply) if isinstance(reply, list) else [reply]
        self._permits = permits
        self.calls, self.questions = [], []

    @property
    def retries(self):
        """The reasons in the `retry` events."""
        return [event.reason for event in self.journal.events]

    @property
    def passages(self):
        return [call.passage for call in self.calls]

    async def fetch_reply(self, prompt, attempts):
        messages = [
            {"role": message.role, "content": message.content} for message in prompt.messages
        ]
        call = RecordedCall({"messages": messages})
        if call.kind == "question":
            self.questions.append(call)
            return Reply(build_question_reply(call, self._permits))
        self.calls.append(call)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return Reply(reply(call.passage) if callable(reply) else reply)


def ensure_model(model, permits=""):
    """Return `model` if it is a `FunctionModel`, or else one that has it as its `reply`."""
    if isinstance(model, FunctionModel):
        return model
    return FunctionModel(model or echo_passage, permits)


async def run_step(text, model=None, step="proofread", permits="", text_range=None, **options):
    """Apply one step to a document, and return its `StepOutput`. `options` go to the editor."""
    step = Step(**step) if isinstance(step, dict) else Step(instruction=step)
    editor = DocumentEditor(ensure_model(model, permits), ignore_progress, **options)
    return await editor.apply_step(step, text, "step 1", text_range=text_range)


async def run_edit_job(text, format, model=None, steps=("proofread",), **request_fields):
    """Run a whole fold job without plugins, and return its `Result`."""
    request = FoldRequest(text=text, format=format, steps=list(steps), **request_fields)
    job = EditJob(request, ensure_model(model), None, ignore_progress)
    return await job.build_result(job.iter_events())


async def edit_json_list(texts, model, step="proofread", **request_fields):
    """Apply `step` to `texts` as a JSON array. Return the edited texts and the `Result`."""
    result = await run_edit_job(json.dumps(texts), "json", model, [step], **request_fields)
    return json.loads(result.text), result


async def classify_reply(text, reply, step="proofread", permits="", **options):
    """Return "passed", "uncertain" or "rejected" for `reply` as the only attempt, and the reasons.

    A reply that was repaired or partly reverted counts as rejected.
    """
    model = FunctionModel(reply, permits, max_attempts=1)
    try:
        output = await run_step(text, model, step, **options)
    except JobError as error:
        return "rejected", str(error)
    if output.unedited or strip_typography(output.text) != strip_typography(reply):
        return "rejected", output.unedited or f"reverted: {output.text}"
    return "uncertain" if output.doubts else "passed", [doubt.reason for doubt in output.doubts]


def strip_typography(text):
    """Remove the spacing, quotes and final punctuation that the editor restores from the source."""
    return " ".join(re.sub(r"""["'‘’“”\xad\u200b\ufeff]""", "", text).split()).rstrip(".:。：")


def get_segment_texts(text, format="markdown"):
    """Return the texts of the segments of `text` that contain words."""
    document = Document(text, format)
    return list(map(document.read_segment, filter(document.has_words, document.segments)))


def create_segment_responder(text, reply, format="markdown"):
    """Return a reply function that turns `text` into `reply`, whichever segments it is sent."""
    edits = dict(
        zip(get_segment_texts(text, format), get_segment_texts(reply, format), strict=False)
    )

    def edit_passage(passage):
        paragraphs = passage.split("\n\n")
        if passage == text.strip() or not all(paragraph in edits for paragraph in paragraphs):
            return reply
        return "\n\n".join(edits[paragraph] for paragraph in paragraphs)

    return edit_passage


def create_paragraph_responder(edits):
    """Return a reply function that replaces each paragraph in `edits`, and keeps its number."""

    def edit_paragraph(match):
        return (match["number"] or "") + edits.get(match["text"], match["text"])

    return lambda passage: NUMBERED_PARAGRAPH.sub(edit_paragraph, passage)


def read_cases(name):
    """Return the records of `tests/cases/{name}.jsonl`."""
    lines = (REPOSITORY_ROOT / f"tests/cases/{name}.jsonl").read_text().splitlines()
    return list(map(json.loads, lines))


async def run_document_case(case):
    """Return whether a case of documents.jsonl passes if the model fixes every "teh" it sees."""
    output = await run_step(case["text"], fix_typos)
    return output.text == case["want"]


async def run_reply_case(case):
    """Return whether a case of replies.jsonl passes, and the step's output or error."""
    options, reply = dict(case["request"]), case["reply"]
    text, (step,) = options.pop("text"), options.pop("steps")
    expects_acceptance = case["expect"] == "accept"
    responder = create_segment_responder(text, reply, options.get("format", "markdown"))
    try:
        output = await run_step(text, FunctionModel(responder, expects_acceptance), step, **options)
    except JobError as error:
        return case["expect"] == "reject", error
    if expects_acceptance:
        return output.text == reply, output
    return output.text != reply or bool(output.doubts or output.unedited), output
