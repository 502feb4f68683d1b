"""Bundling a Lua script with the modules that it needs, because Redis cannot load files.

The Lua source has three features that Redis does not support:

- `require('queue.lib.holds')` returns the value of the module queue/lib/holds.lua. As in standard
  Lua, a module runs at its first `require`. Redis keeps no state between runs of a script, so
  require a module inside a function if most runs do not need it.
- `Keys.name` is replaced by that attribute of `Keys`, which includes the fleet's prefix.
- `Constants.NAME` is replaced by that value of `LUA_CONSTANTS`.

Scripts are run by their hash, so workers of different versions can share a Redis.
"""

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from redraft.store.constants import LUA_CONSTANTS
from redraft.store.keys import Keys

LUA_ROOT = Path(__file__).parents[1]

_REQUIRE_PATTERN = re.compile(r"\brequire\('([\w.]+)'\)")
# Each module is the body of a function, so it has its own scope and its own limit of 200 locals.
# A `require` becomes a lookup in `modules`, which costs less than a call once the module is loaded.
_BUNDLE_TEMPLATE = """\
local modules = {{}}
local module_loaders = {{
{module_loaders}}}
setmetatable(modules, {{ __index = function(_, name)
  modules[name] = module_loaders[name]()
  return modules[name]
end }})
{script}"""


class Script(NamedTuple):
    source: bytes
    sha: bytes


@lru_cache(maxsize=1024)
def load_script(script_name: str, key_prefix: str) -> Script:
    """Return the bundled script `script_name` for the fleet with `key_prefix`.

    `script_name` is a path under `LUA_ROOT` without its suffix, such as "queue/claim_jobs".
    """
    script_source = _read_lua_file(script_name)
    module_loaders = "".join(
        f"['{module_name}'] = function()\n{module_source}end,\n"
        for module_name, module_source in _collect_modules(script_source).items()
    )
    bundle = _BUNDLE_TEMPLATE.format(module_loaders=module_loaders, script=script_source)
    bundle = _REQUIRE_PATTERN.sub(r"modules['\1']", bundle)
    keys = Keys(key_prefix)
    bundle = re.sub(r"\bKeys\.(\w+)", lambda match: repr(getattr(keys, match[1])), bundle)
    bundle = re.sub(r"\bConstants\.(\w+)", lambda match: repr(LUA_CONSTANTS[match[1]]), bundle)
    source = bundle.encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest().encode())


def _read_lua_file(relative_path: str) -> str:
    return (LUA_ROOT / f"{relative_path}.lua").read_text("utf-8")


def _collect_modules(script_source: str) -> dict[str, str]:
    """Return the source of each module that the script requires, directly or not, by name."""
    sources_by_name: dict[str, str] = {}
    pending_names = _REQUIRE_PATTERN.findall(script_source)
    while pending_names:
        module_name = pending_names.pop()
        if module_name not in sources_by_name:
            sources_by_name[module_name] = _read_lua_file(module_name.replace(".", "/"))
            pending_names += _REQUIRE_PATTERN.findall(sources_by_name[module_name])
    return sources_by_name
