"""`redraft chat`: files, resumed sessions and confirmations."""

import pytest

from tests.support.agents import INHERITABLE_OPTIONS, MODEL_PRICE, TALLY_APP, request_confirmation
from tests.support.processes import REPOSITORY_ROOT
from tests.support.tools import follow_action_commands, format_action_command

CAT_TO_DOG = format_action_command("replace", old="cat", new="dog")


@pytest.fixture(autouse=True)
def use_action_script(model):
    model.script = follow_action_commands


async def test_chat_saves_the_file_and_resumes_its_session(run_cli, tmp_path):
    path, arguments = tmp_path / "a.md", ("chat", "a.md", "--session", "one")
    path.write_text("A cat.\n")
    command = await run_cli(*arguments, stdin=CAT_TO_DOG, XDG_STATE_HOME=tmp_path)

    assert (command.exit_code, command.stdout) == (0, "Replaced 1.\n")
    assert "[-cat-]{+dog+}" in command.stderr
    assert path.read_text() == "A dog.\n"
    await run_cli(*arguments, stdin=format_action_command("undo"), XDG_STATE_HOME=tmp_path)
    assert path.read_text() == "A cat.\n"


async def test_chat_reloads_a_file_that_another_program_changed(run_cli, tmp_path):
    path, arguments = tmp_path / "a.md", ("chat", "a.md", "--session", "s")
    for text in ("a cat", "my own cat"):
        path.write_text(text)
        command = await run_cli(*arguments, stdin=f"{CAT_TO_DOG}\n", XDG_STATE_HOME=tmp_path)
        assert (command.exit_code, path.read_text()) == (0, text.replace("cat", "dog"))


async def test_chat_prompts_for_confirmation(run_cli):
    input_lines = [
        format_action_command("add_expense", category="tea", payer="ops", amount=4),
        format_action_command("remove_expense", id=1),
        "y",
    ]
    arguments = ("chat", "--app", "examples.expenses:app")
    command = await run_cli(*arguments, stdin="\n".join(input_lines), PYTHONPATH=REPOSITORY_ROOT)

    assert command.stdout.splitlines() == ['{"tea":4.0}', "Remove 4 euros for tea?", "{}"]


async def test_chat_confirmation_inherits_the_options_of_its_turn(
    start_worker, write_config_file, client, run_cli, model
):
    write_config_file(scripted=MODEL_PRICE, large=MODEL_PRICE)
    await start_worker(REDRAFT_APPS=TALLY_APP)
    session = client.session("s", app="tally", state={"seen": [1]})
    await request_confirmation(session, **INHERITABLE_OPTIONS)
    command = await run_cli("chat", "--fleet", "--app", "tally", "--session", "s", stdin="y\n")

    assert (command.exit_code, model.calls[-1].body["model"]) == (0, "large"), command.stderr
    assert (await client.group("shop").counts()).done == 2
