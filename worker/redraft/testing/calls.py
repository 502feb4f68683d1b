"""The values that a test exchanges with `redraft_fleet`: calls, actions and webhook posts.

The kinds of call: "edit" edits a passage, "review" approves a draft or gives feedback, "question"
asks whether an instruction permits a kind of change, "turn" is an agent's next reply, "summary"
condenses an agent's conversation, and "probe" tests whether the model is reachable again.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

CallKind = Literal["edit", "review", "question", "turn", "summary", "probe"]

_MAX_TAG_LENGTH = 50
_EDIT_PROMPT_PREFIXES = ("You are a text editor.", "You are a proofreader.")


class Act:
    """A model reply, in an agent's turn, that calls `action` with `arguments`."""

    def __init__(self, action: str, /, **arguments: Any) -> None:
        self.action = action
        self.arguments = arguments


@dataclass(frozen=True)
class Posted:
    """The HTTP request of one webhook message, signed as in production."""

    webhook: str
    headers: dict[str, str]
    body: bytes
    status: int | None = None
    """The HTTP status of the service's response, or None if the message was not forwarded."""

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Call:
    """One request to the model, with properties that extract the parts of its prompt."""

    body: dict[str, Any]
    """The JSON body that a provider would receive."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages") or self.body["input"])

    @property
    def prompt(self) -> str:
        """The last user message, which includes the request's rules."""
        user_messages = [message for message in self.messages if message.get("role") == "user"]
        return str(user_messages[-1]["content"])

    @cached_property
    def passage(self) -> str:
        """The text to edit or review: the content of the tag pair that ends the prompt, or ""."""
        prompt = self.prompt
        if not (closing_tag := re.search(r"</([\w-]+)>\Z", prompt[-_MAX_TAG_LENGTH:])):
            return ""
        opening_tag = f"<{closing_tag[1]}>"
        start_offset = prompt.rindex(opening_tag) + len(opening_tag)
        return prompt[start_offset : -len(closing_tag[0])].strip("\n")

    @property
    def instruction(self) -> str:
        """The instruction of an edit, or "". A preset's instruction is its prompt."""
        match = re.search(r"^Edit: (.*)", self.prompt, re.MULTILINE)
        return match[1] if match else ""

    @property
    def guide(self) -> str:
        """The request's house style, or ""."""
        return self._system_prompt.partition("\n\nHouse style:\n")[2]

    @property
    def result(self) -> str | None:
        """In an agent's turn, the result of the last action, or None after a user message."""
        last_message = self.messages[-1]
        return str(last_message["content"]) if last_message.get("role") == "tool" else None

    @property
    def question(self) -> str:
        """The name of the question about an instruction, such as `removes_content`, or ""."""
        match = re.search(r'"(\w+)": true or false}\Z', self._system_prompt)
        return match[1] if match and match[1] != "approved" else ""

    @cached_property
    def kind(self) -> CallKind:
        """The purpose of the call, which is recognized from its system prompt."""
        system_prompt = self._system_prompt
        if system_prompt == "Reply with OK.":
            return "probe"
        if system_prompt.startswith("You review a draft."):
            return "review"
        if system_prompt.startswith("Update the summary"):
            return "summary"
        if self.question:
            return "question"
        return "edit" if system_prompt.startswith(_EDIT_PROMPT_PREFIXES) else "turn"

    @property
    def _system_prompt(self) -> str:
        content = self.messages[0]["content"]
        # The content is a list of parts if it has a marker for the provider's prompt cache.
        return content if isinstance(content, str) else "".join(part["text"] for part in content)
