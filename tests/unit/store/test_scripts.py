"""The conventions that store/__init__.py describes for Lua scripts and their Python functions."""

import importlib
import inspect
import re
from typing import Any, get_type_hints

import pytest

from redraft.store.server.script_loader import LUA_ROOT, load_script

SCRIPT_NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in LUA_ROOT.glob("*/*.lua"))


@pytest.mark.parametrize("script_name", SCRIPT_NAMES)
def test_script_has_function_with_typed_keyword_arguments_and_result(script_name):
    package_name, function_name = script_name.split("/")
    module = importlib.import_module(f"redraft.store.{package_name}.scripts")
    function = getattr(module, function_name)
    _connection, *parameters = inspect.signature(function).parameters.values()

    assert f'"{script_name}"' in inspect.getsource(function)
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in parameters)
    assert Any not in get_type_hints(function).values()


def test_each_script_has_exactly_one_call_site():
    python_source = "".join(path.read_text("utf-8") for path in LUA_ROOT.parent.rglob("*.py"))

    assert sorted(re.findall(r'\.run_script\(\s*"?([\w/]+)', python_source)) == SCRIPT_NAMES


def test_every_lua_module_is_bundled_into_a_script():
    bundles = b"".join(load_script(script_name, "").source for script_name in SCRIPT_NAMES)
    module_names = {f"{path.parts[-3]}.lib.{path.stem}" for path in LUA_ROOT.glob("*/lib/*.lua")}

    assert set(re.findall(r"modules\['([\w.]+)'\]", bundles.decode())) == module_names
