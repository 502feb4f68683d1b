"""The attempt loop, and the stored form of its errors."""

import pytest

from redraft.fleet.calls.stored_errors import (
    add_failed_attempt,
    decode_last_rejection,
    decode_length_error,
)
from redraft.model import ALL_ERROR_CODES, Prompt, PromptError, Reply, ReplyRejectedError
from redraft.protocol.messages import Message
from redraft.store.journal.state import FailedAttempts
from tests.support.attempt_loop import InMemoryRetryingModel

LABEL = "step 1, key a: b"


class NumberingModel(InMemoryRetryingModel):
    """Replies with the number of each attempt, and records each retry hint."""

    def __init__(self):
        super().__init__(max_attempts=3)
        self.retry_hints = []

    async def fetch_reply(self, prompt, attempts):
        self.retry_hints.append(attempts.retry_hint)
        return Reply(str(prompt.attempt_count + 1))


def build_prompt(**options):
    messages = [Message("user", "a text")]
    return Prompt(LABEL, "a text", messages, 10, recoverable_error_codes=ALL_ERROR_CODES, **options)


async def accept_third_reply(reply):
    if reply.text != "3":
        raise ReplyRejectedError("numbers", f"reply {reply.text} is wrong")
    return reply.text


async def test_rejected_reply_is_retried_with_its_reason_as_the_hint():
    model = NumberingModel()

    assert await model.request_reply(build_prompt(), accept_third_reply) == ("3", 3)
    assert model.retry_hints == ["", "reply 1 is wrong", "reply 2 is wrong"]
    assert [event.attempt for event in model.journal.events] == [1, 2]


async def test_attempts_of_earlier_prompts_count_towards_max_attempts():
    model = NumberingModel()

    assert await model.request_reply(build_prompt(attempt_count=2), accept_third_reply) == ("3", 3)
    assert len(model.retry_hints) == 1


async def test_final_error_has_the_check_and_reason_of_the_last_rejection():
    with pytest.raises(PromptError) as error_info:
        await NumberingModel().request_reply(
            build_prompt(is_single_attempt=True), accept_third_reply
        )

    error = error_info.value
    assert (error.check, error.attempt_count) == ("numbers", 1)
    assert error.reason == "reply 1 is wrong (attempts: 1)"


@pytest.mark.parametrize(
    "rejection",
    [
        ReplyRejectedError("numbers", "the spell check: changed 3"),
        ReplyRejectedError("", "the health check: failed", "model_error"),
    ],
)
def test_stored_rejection_decodes_to_its_attributes(rejection):
    first_attempt = add_failed_attempt(FailedAttempts(), ReplyRejectedError("empty", "no text"))
    decoded_rejection = decode_last_rejection(add_failed_attempt(first_attempt, rejection))

    assert vars(decoded_rejection) == vars(rejection)


@pytest.mark.parametrize("stored_label", [LABEL, "step 2, section 7"])
def test_stored_length_error_decodes_under_the_current_label(stored_label):
    error = decode_length_error(("too_long", f"{stored_label}: HTTP 400: too long"), LABEL, 2)

    assert (error.reason, error.attempt_count) == ("HTTP 400: too long", 2)
    assert str(error) == f"{LABEL}: HTTP 400: too long"
