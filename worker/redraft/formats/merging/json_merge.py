"""The merger of JSON. It matches object members by key, and array items by content.

If `theirs` removes or empties a value, that requests a new translation, so the merge takes `ours`.

`base` is the previous output, `theirs` is that output with manual corrections, and `ours` is the
new output. An entry is an editable string value.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from redraft.formats.entry_file import EntryFile
from redraft.formats.json import JsonFile
from redraft.formats.merging.json_moves import apply_moves
from redraft.formats.merging.three_way import ItemDescription, ThreeWayMerge
from redraft.text.words import apply_edits

_ABSENT = sentinel("_ABSENT")


def merge_json(
    merge: ThreeWayMerge, base_file: EntryFile, their_file: EntryFile, our_file: EntryFile
) -> str:
    """Return the merged text, and add the conflicts to `merge.conflicts`.

    The text has the formatting of `our_file`, unless `their_file` changed the formatting or
    the structure.
    """
    merged_value = _ValueMerger(merge, base_file, their_file, our_file).merge_roots()
    merged_json = json.dumps(merged_value)
    texts_by_path = {entry.path: entry.text for entry in JsonFile(merged_json).entries}
    layout_candidates = [our_file, their_file]
    if merge.preserves_layout and _get_layout(their_file) != _get_layout(base_file):
        has_base_indent = _get_indent(their_file) == _get_indent(base_file)
        layout_candidates = [their_file, our_file] if has_base_indent else [their_file]
    for candidate_file in layout_candidates:
        file = JsonFile(candidate_file.source)
        text = file.serialize(
            {entry: texts_by_path.get(entry.path, entry.text) for entry in file.entries}
        )
        if json.dumps(json.loads(text)) == merged_json:
            return text
    text = json.dumps(merged_value, ensure_ascii=False, indent=_get_indent(their_file)) + "\n"
    return text.replace("\n", their_file.line_ending)


def find_removed_texts(base_file: EntryFile, their_file: EntryFile) -> set[str]:
    """Return the texts of `base_file` that `their_file` has removed or emptied.

    A text is included only if a merge would restore it. Other scalars are included as JSON.
    """
    return find_added_texts(base_file, their_file, base_file)


def find_added_texts(base_file: EntryFile, their_file: EntryFile, our_file: EntryFile) -> set[str]:
    """Return the values that occur more often after a merge than in `their_file`."""
    merged_value = _ValueMerger(ThreeWayMerge(), base_file, their_file, our_file).merge_roots()
    return set(_count_scalars(merged_value) - _count_scalars(json.loads(their_file.source)))


def _get_layout(file: EntryFile) -> str:
    """Return the source without its entries."""
    return apply_edits(file.source, ((entry.start, entry.end, "") for entry in file.entries))


def _get_indent(file: EntryFile) -> str | None:
    indent = re.search(r"(?m)^[ \t]+", file.source)
    return indent[0] if indent else None


class _ValueMerger:
    """Merges parsed JSON values recursively.

    `_ABSENT` represents a missing value. A `path` has a dot after each key.
    """

    def __init__(
        self, merge: ThreeWayMerge, base_file: EntryFile, their_file: EntryFile, our_file: EntryFile
    ) -> None:
        self._merge = merge
        self._files = (base_file, their_file, our_file)
        self._entry_texts = {entry.text for file in self._files for entry in file.entries}

    def merge_roots(self) -> Any:
        base_root, their_root, our_root = (json.loads(file.source) for file in self._files)
        apply_moves(base_root, their_root, our_root)
        return self._merge_values(base_root, their_root, our_root, "")

    def _merge_values(self, base_value: Any, their_value: Any, our_value: Any, path: str) -> Any:
        """Return the merged value, or `_ABSENT` to omit it. Record any conflict in `_merge`.

        A correction in `their_value` has precedence, unless `our_value` is absent, or changed to or
        from an object. A value that `theirs` added is ignored if it is the untranslated source of
        `our_value`.
        """
        if isinstance(their_value, dict) and isinstance(our_value, dict):
            return self._merge_objects(
                base_value if isinstance(base_value, dict) else {}, their_value, our_value, path
            )
        if their_value is _ABSENT or their_value in (base_value, our_value, ""):
            return our_value
        if all(isinstance(value, list) for value in (base_value, their_value, our_value)):
            return self._merge_arrays(base_value, their_value, our_value, path)
        if base_value is _ABSENT:
            is_text = isinstance(their_value, str) and isinstance(our_value, str)
            return (
                our_value
                if is_text and self._merge.is_untranslated(their_value, our_value)
                else their_value
            )
        base_text, their_text, location = (
            _format_value(base_value),
            _format_value(their_value),
            path[:-1],
        )
        # If a string became an object, or the reverse, the correction would hide the new keys.
        is_restructured = isinstance(our_value, dict) != isinstance(base_value, dict)
        if our_value is _ABSENT or (is_restructured and type(their_value) is type(base_value)):
            self._merge.check_removal(base_text, their_text, location)
            return our_value
        self._merge.check_conflict(base_text, their_text, _format_value(our_value), location)
        return their_value

    def _merge_objects(
        self,
        base_object: dict[str, Any],
        their_object: dict[str, Any],
        our_object: dict[str, Any],
        path: str,
    ) -> dict[str, Any]:
        """Merge the members by key. A correction follows a key that `our_object` renamed.

        The key order is that of `our_object`, unless `their_object` reordered the keys and
        `preserves_layout` is true.
        """
        renamed_keys = _find_renamed_keys(base_object, their_object, our_object)
        base_object, their_object = (
            {renamed_keys.get(key, key): value for key, value in members.items()}
            for members in (base_object, their_object)
        )
        is_reordered = [key for key in their_object if key in base_object] != [
            key for key in base_object if key in their_object
        ]
        merged_object = {}
        keys = (
            their_object | our_object
            if is_reordered and self._merge.preserves_layout
            else our_object | their_object
        )
        for key in keys:
            base_value, their_value, our_value = (
                members.get(key, _ABSENT) for members in (base_object, their_object, our_object)
            )
            value = self._merge_values(base_value, their_value, our_value, f"{path}{key}.")
            if value is not _ABSENT:
                merged_object[key] = value
        return merged_object

    def _merge_arrays(
        self, base_items: list[Any], their_items: list[Any], our_items: list[Any], path: str
    ) -> list[Any]:
        # `match_items` yields None for an absent item, so items are boxed to distinguish JSON null.
        base_boxes, their_boxes, our_boxes = (
            [[item] for item in items] for items in (base_items, their_items, our_items)
        )
        merged_items: list[Any] = []
        for boxes in self._merge.match_items(
            base_boxes, their_boxes, our_boxes, lambda box: self._describe_item(box[0])
        ):
            base_item, their_item, our_item = (box[0] if box else _ABSENT for box in boxes)
            item = self._merge_values(
                base_item, their_item, our_item, f"{path}{len(merged_items)}."
            )
            if item is not _ABSENT:
                merged_items.append(item)
        return merged_items

    def _describe_item(self, item: Any) -> ItemDescription:
        """Return the matching criteria of `item`. An object's id is its first non-entry scalar."""
        texts, other_values = [], []
        for scalar in _iter_scalars(item):
            if scalar in self._entry_texts or scalar == "":
                texts.append(scalar or "·")  # An emptied string must still match its original.
            else:
                other_values.append(_format_value(scalar))
        record_id = other_values[0] if other_values and isinstance(item, dict) else ""
        return ItemDescription(texts, " ".join(other_values), record_id)


def _find_renamed_keys(
    base_object: dict[str, Any], their_object: dict[str, Any], our_object: dict[str, Any]
) -> dict[str, str]:
    """Map each key that `our_object` removed to the added key with the same, unique value."""
    old_keys: dict[str, list[str]] = {}
    for key in base_object.keys() - our_object.keys():
        old_keys.setdefault(json.dumps(base_object[key]), []).append(key)
    if not old_keys:
        return {}
    new_keys: dict[str, list[str]] = {}
    for key in our_object.keys() - base_object.keys() - their_object.keys():
        new_keys.setdefault(json.dumps(our_object[key]), []).append(key)
    return {
        keys[0]: new_keys[value][0]
        for value, keys in old_keys.items()
        if len(keys) == len(new_keys.get(value, ())) == 1
    }


def _iter_scalars(value: Any) -> Iterator[Any]:
    if not isinstance(value, dict | list):
        yield value
        return
    children = value.values() if isinstance(value, dict) else value
    for child in children:
        yield from _iter_scalars(child)


def _count_scalars(value: Any) -> Counter[str]:
    return Counter(map(_format_value, _iter_scalars(value)))


def _format_value(value: object) -> str:
    """Return a string unchanged, and any other value as JSON."""
    if isinstance(value, float) and value.is_integer():  # Some tools save the id 1 as 1.0.
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
