"""Detects the JSON members that a new output moved to another object, such as a namespace.

`base_root` is the previous output, `their_root` is that output with manual corrections, and
`our_root` is the new output.
"""

import json
from collections.abc import Iterator
from typing import Any

type _Path = tuple[str, ...]
"""The keys that lead from the root to a member."""


def apply_moves(base_root: Any, their_root: Any, our_root: Any) -> None:
    """Move members of `base_root` and `their_root`, in place, to their paths in `our_root`.

    A member has moved if its value was removed at one path and added at exactly one other path. If
    several members have that value, they are matched by key. Objects are matched before their
    members.

    A key that was renamed within one object is not moved. Neither is a member that `their_root`
    lacks, or one whose move would overwrite a value.
    """
    base_members, our_members = dict(_iter_members(base_root)), dict(_iter_members(our_root))
    removed_members = _find_missing_members(base_members, our_members)
    added_members = _find_missing_members(our_members, base_members)
    if not (removed_members and added_members):
        return
    path_matches = _match_members(removed_members, added_members)
    old_paths, new_paths = set[_Path](), set[_Path]()
    for old_path in removed_members:
        if not (new_path := path_matches.get(old_path)):
            continue
        if _has_prefix_in(old_path, old_paths) or _has_prefix_in(new_path, new_paths):
            continue
        old_paths.add(old_path)
        new_paths.add(new_path)
        # The merger renames a key within one object itself, so that the key keeps its position.
        is_rename = old_path[:-1] == new_path[:-1]
        if not is_rename and all(
            _can_move_value(root, old_path, new_path) for root in (base_root, their_root)
        ):
            for root in (base_root, their_root):
                _move_member(root, old_path, new_path)


def _iter_members(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield each member before its own members. Arrays are not traversed."""
    if not isinstance(value, dict):
        return
    for key, member in value.items():
        yield (*path, key), member
        yield from _iter_members(member, (*path, key))


def _find_missing_members(
    members: dict[_Path, Any], other_members: dict[_Path, Any]
) -> dict[_Path, str]:
    """Return the serialized `members` that are absent or of another type in `other_members`.

    Only non-empty strings, arrays and objects are included.
    """
    return {
        path: json.dumps(value, sort_keys=True)
        for path, value in members.items()
        if value and isinstance(value, str | list | dict)
        if type(other_members.get(path)) is not type(value)
    }


def _match_members(
    removed_members: dict[_Path, str], added_members: dict[_Path, str]
) -> dict[_Path, _Path]:
    """Map each removed path to the only added path with the same value, or value and key."""
    path_matches: dict[_Path, _Path] = {}
    for uses_key in (False, True):
        groups: dict[tuple[str, str], tuple[list[_Path], list[_Path]]] = {}
        for side_index, members in enumerate((removed_members, added_members)):
            for path, value in members.items():
                identity = (value, path[-1] if uses_key else "")
                groups.setdefault(identity, ([], []))[side_index].append(path)
        path_matches |= {
            old_paths[0]: new_paths[0]
            for old_paths, new_paths in groups.values()
            if len(old_paths) == len(new_paths) == 1
        }
    return path_matches


def _has_prefix_in(path: _Path, prefixes: set[_Path]) -> bool:
    return any(path[:prefix_length] in prefixes for prefix_length in range(1, len(path)))


def _can_move_value(root: Any, old_path: _Path, new_path: _Path) -> bool:
    """Return whether `root` has `old_path`, and moving it would overwrite no other value."""
    value = root
    for key in old_path:
        if not (isinstance(value, dict) and key in value):
            return False
        value = value[key]
    value = root
    for prefix_length, key in enumerate(new_path, start=1):
        if not isinstance(value, dict):
            return False
        if key not in value or new_path[:prefix_length] == old_path:
            return True
        value = value[key]
    return False


def _move_member(root: dict[str, Any], old_path: _Path, new_path: _Path) -> None:
    value, parent = _pop_member(root, old_path), root
    for key in new_path[:-1]:
        parent = parent.setdefault(key, {})
    parent[new_path[-1]] = value


def _pop_member(parent: dict[str, Any], path: _Path) -> Any:
    """Remove and return the member at `path`. Also remove each object that becomes empty."""
    key = path[0]
    if len(path) == 1:
        return parent.pop(key)
    value = _pop_member(parent[key], path[1:])
    if not parent[key]:
        del parent[key]
    return value
