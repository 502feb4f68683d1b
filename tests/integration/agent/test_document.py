"""The built-in document app."""

from tests.support.tools import follow_action_commands, format_action_command
from tests.support.waiting import collect_event_types


async def test_document_is_read_revised_and_restored_across_turns(worker, client, model):
    text = "# Pets\r\n\r\nA cat sat.\r\n\r\nA cat ran.\r\n" + "Filler line.\r\n" * 500
    session = client.session("doc", app="document", state={"text": text})

    async def call_action(name, **arguments):
        """Return the action's result, and whether the turn published a revision."""
        job = await session.say(format_action_command(name, **arguments))
        return (await job.result()).text, "revision" in await collect_event_types(job)

    assert "occurs 2 times" in (await call_action("replace", old="cat", new="dog"))[0]
    assert "line 5" in (await call_action("find", text="RAN"))[0]
    assert (await call_action("read", line=0))[0].startswith("1: # Pets")
    assert "has lines 1 to 506" in (await call_action("read", line=999))[0]
    assert (await call_action("read", line=3))[0].startswith("3: A cat sat.")
    line_5 = {"first_line": 5, "last_line": 5}
    assert await call_action("rewrite", instruction="cat -> dog", **line_5) == ("Rewritten.", True)
    two_lines = "It purred.\nOften."
    assert await call_action("insert", text=two_lines, after="sat.") == ("Inserted.", True)
    assert await call_action("delete", text="# Pets\n\n") == ("Deleted.", True)
    edited_text = (await session.state())["text"]
    assert edited_text.startswith("A cat sat. It purred.\r\nOften.\r\n\r\nA dog ran.")
    for _ in range(3):
        await call_action("undo")
    assert await session.state() == {"text": text}
    assert model.calls[0].messages[0]["content"].count("Filler") < 30


async def test_rewrite_uses_format_guide_and_keep_and_reports_unedited_text(worker, client, model):
    def edit_with_violations(call):
        if "tools" in call.body:
            return follow_action_commands(call)
        return call.passage.replace("Teh", "The").replace("nushell", "shell").replace("3", "4")

    model.script = edit_with_violations
    text = "    Teh nushell script runs.\n\nWe need 3 boxes."
    options = {"format": "plain", "guide": "Be brief.", "keep": ["nushell"]}
    message = format_action_command("rewrite", instruction="formal")
    job = await client.agent(message, state={"text": text}, **options)
    result = await job.result()

    assert result.state == {"text": text.replace("Teh", "The")}
    assert [(notice.step, notice.text) for notice in result.unedited] == [(1, "We need 3 boxes.")]
    revisions = [event for event in await job.log() if event.type == "revision"]
    assert [revision.unedited for revision in revisions] == [result.unedited]
    assert all("Be brief." in call.messages[0]["content"] for call in model.calls if call.passage)
