"""Options and helpers that the tests of agent jobs share."""

from tests.support.tools import format_action_command

TALLY_APP = "tests.support.apps:app"
ALL_APPS = ",".join(
    ["examples.cart:app", "examples.expenses:app", TALLY_APP, "tests.support.apps:small_window_app"]
)
INHERITABLE_OPTIONS = {"group": "shop", "model": "large", "max_cost": 0.5, "metadata": {"user": 7}}
MODEL_PRICE = {"price": {"input": 1, "output": 1}}


async def run_agent(client, message, app="cart", **options):
    """Return the result of an agent job without a session."""
    return await (await client.agent(message, app=app, **options)).result()


async def run_turn(session, message, **options):
    """Return the result of one turn of `session`."""
    return await (await session.say(message, **options)).result()


async def request_confirmation(session, **options):
    """Return the finished job of a turn that ends with the tally app's `clear` pending."""
    turn = await session.say(format_action_command("clear"), **options)
    assert (await turn.result()).pending
    return turn
