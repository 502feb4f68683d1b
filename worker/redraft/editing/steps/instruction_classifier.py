"""Asks the model which permissions a free-text instruction needs.

The model sees only the instruction and never the text, so the text cannot affect what a step may
change.

A permission is a kind of change that an edit may make, such as changing numbers.
"""

import asyncio
import json
from functools import cache
from typing import NamedTuple

from pydantic import BaseModel, create_model

from redraft.editing.replies.json_replies import build_strict_schema, parse_json_reply
from redraft.editing.steps.permissions import Permission
from redraft.model import Model, Prompt, PromptError, Reply
from redraft.protocol.messages import Message


class Question(NamedTuple):
    """A yes-or-no question about an instruction."""

    name: str
    """The name of the boolean in the JSON reply. docs/testing.md lists these names."""
    action: str
    """Completes the sentence "the instruction asks the editor to ..."."""
    positive_examples: tuple[str, str]
    """Two instructions for which the answer is true."""


_REMOVES_CONTENT = Question(
    "removes_content",
    "shorten the text, or leave something out",
    ("cut the intro", "make it briefer"),
)
_CHANGES_NUMBERS = Question(
    "changes_numbers",
    "change, add or remove numbers, units, dates or phone numbers",
    ("double the recipe", "hide all personal data"),
)
QUESTIONS: dict[Permission, Question] = {
    "whole": Question(
        "needs_whole_text",
        "work on the text as a whole: summarise it, reach a total length, number or reorder its "
        "parts, add or remove one part, or turn it into another kind of text",
        ("write an abstract of 50 words", "number the sections and append a call to action"),
    ),
    "dropped": _REMOVES_CONTENT,
    "details": _REMOVES_CONTENT,
    "summary": Question(
        "summarises", "summarise the text", ("give me the gist", "tl;dr in two lines")
    ),
    "invented": Question(
        "adds_content",
        "add new sentences or ideas",
        ("append a call to action", "make it warmer and more vivid"),
    ),
    "language": Question(
        "translates",
        "translate the text, which it does only if it names a language",
        ("in Swedish, please", "ins Spanische übersetzen"),
    ),
    "numbers": _CHANGES_NUMBERS,
    "phones": _CHANGES_NUMBERS,
    "names": Question(
        "changes_names",
        "change or remove names of people, places or products",
        ("call the hero Ada instead", "hide all personal data"),
    ),
    "meaning": Question(
        "changes_claims",
        "change what the text claims or how sure it sounds, or answer its questions",
        ("argue the opposite", "sound more confident"),
    ),
    "replaces": Question(
        "redacts_or_replaces",
        "redact, anonymise or replace particular words or details",
        ("hide all personal data", "swap Foo for Bar throughout"),
    ),
    "layout": Question(
        "changes_layout",
        "change the formatting, such as headings, lists, tables, bold text or line breaks",
        ("use bullet points", "turn it into HTML"),
    ),
    "tables": Question(
        "removes_tables",
        "turn a table into something that is not a table",
        ("describe the grid in prose", "strip all markup"),
    ),
    "code": Question(
        "changes_code",
        "change or remove program code",
        ("port the samples to Go", "rename the variable n to count"),
    ),
    "links": Question(
        "changes_links",
        "change, add or remove links or URLs",
        ("strip all hyperlinks", "point everything at our new domain"),
    ),
    "mail": Question(
        "changes_email_addresses",
        "change or remove an email address",
        ("hide all personal data", "use our new support address"),
    ),
    "tags": Question(
        "changes_html_tags",
        "change, add or remove HTML tags",
        ("strip the markup", "give each p a class"),
    ),
    "maths": Question(
        "changes_formulas",
        "change mathematical formulas",
        ("simplify the equations", "use LaTeX for the maths"),
    ),
    "placeholders": Question(
        "changes_placeholders",
        "change, add or fill in template placeholders such as {name}",
        ("fill in the variables", "turn it into a template"),
    ),
    "front_matter": Question(
        "changes_front_matter",
        "change the metadata in the front matter",
        ("set draft to false", "add tags to the YAML header"),
    ),
}
_NEGATIVE_EXAMPLES = ("fix grammar", "make it easier to read", "make it sound professional")
_SYSTEM_PROMPT = (
    "Classify instructions for a text editor. It is true only if the instruction asks or needs the "
    'editor to {action}. Reply with JSON: {{"{name}": true or false}}'
)
_EXPECTED_OUTPUT_TOKENS = 12
_NO_ANSWER_ERROR_CODES = ("check_failed", "too_long", "refused")


class InstructionClassifier:
    """Caches one job's answers, so that the job sends each question at most once."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._answers: dict[tuple[str, str], bool] = {}
        """Keyed by the instruction and `Question.name`."""
        self._lock = asyncio.Lock()

    def get_answer(self, instruction: str, permission: Permission) -> bool | None:
        """Return whether `instruction` needs `permission`, or None if that was not asked yet."""
        return self._answers.get((instruction, QUESTIONS[permission].name))

    async def fetch_answer(
        self, instruction: str, permission: Permission, model_name: str | None
    ) -> bool:
        """Return whether `instruction` needs `permission`, calling the model if necessary.

        The answer is cached. `model_name` is the model to ask, or None for the job's model.
        """
        key = instruction, QUESTIONS[permission].name
        async with self._lock:
            if key not in self._answers:
                self._answers[key] = await self._request_answer(instruction, permission, model_name)
        return self._answers[key]

    async def _request_answer(
        self, instruction: str, permission: Permission, model_name: str | None
    ) -> bool:
        """Send the question about `permission`. If no reply is valid, only "whole" is granted."""
        name = QUESTIONS[permission].name
        answer_type = _create_answer_type(name)
        prompt = Prompt(
            f"question {name}",
            instruction,
            [*_build_example_messages(permission), _build_question_message(instruction)],
            _EXPECTED_OUTPUT_TOKENS,
            schema=build_strict_schema(answer_type),
            model=model_name,
            cache_policy="fleet",
            recoverable_error_codes=_NO_ANSWER_ERROR_CODES,
        )

        async def parse_answer(reply: Reply) -> bool:
            return bool(getattr(parse_json_reply(answer_type, reply), name))

        try:
            return (await self._model.request_reply(prompt, parse_answer)).value
        except PromptError as error:
            if error.code not in _NO_ANSWER_ERROR_CODES:
                raise
            # The safe defaults: do not split the text, and do not relax any check.
            return permission == "whole"


@cache
def _build_example_messages(permission: Permission) -> list[Message]:
    """Return the system prompt and the few-shot examples of the question about `permission`."""
    name, action, positive_examples = QUESTIONS[permission]
    unrelated_example = "strip all hyperlinks" if permission == "language" else "in Swedish, please"
    instructions = (
        _NEGATIVE_EXAMPLES[0],
        positive_examples[0],
        unrelated_example,
        _NEGATIVE_EXAMPLES[1],
        positive_examples[1],
        _NEGATIVE_EXAMPLES[2],
    )
    messages = [Message("system", _SYSTEM_PROMPT.format(action=action, name=name))]
    for instruction in instructions:
        answer = json.dumps({name: instruction in positive_examples})
        messages += _build_question_message(instruction), Message("assistant", answer)
    return messages


def _build_question_message(instruction: str) -> Message:
    # Ollama penalizes recent tokens. Naming both answers removes its bias against the last one.
    return Message("user", f'"{instruction}": true or false?')


@cache
def _create_answer_type(name: str) -> type[BaseModel]:
    """Return a pydantic model whose only field is the boolean `name`."""
    return create_model(name, **{name: (bool, ...)})  # type: ignore[call-overload,no-any-return]
