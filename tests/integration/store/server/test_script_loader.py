"""Bundled Lua scripts compile on a real Redis."""

from redraft.store.server.script_loader import LUA_ROOT, load_script


async def test_every_script_compiles_and_has_the_expected_hash(redis):
    for path in LUA_ROOT.glob("*/*.lua"):
        script = load_script(f"{path.parent.name}/{path.stem}", "app:")

        assert await redis.script_load(script.source) == script.sha.decode()
