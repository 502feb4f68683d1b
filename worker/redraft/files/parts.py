"""Splits the selected entries of a file into jobs, and maps their results back to the entries.

An entry is a separately editable text, such as a paragraph, a JSON string or a CSV cell. A part is
the text of one job. A location names an entry in a notice, where it is stored as `place`. A finding
is a failed check, an unedited passage, or a doubt (an edit that could not be verified).
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from pydantic_core import to_json

from redraft.files.failures import raise_check_failure
from redraft.protocol.checks import CheckName
from redraft.protocol.entries import PART_ATTRIBUTE, Entry, NothingEditedMarker
from redraft.protocol.errors import ErrorCode, InvalidRequest, JobFailed
from redraft.protocol.results import Notice, Result, Usage, ViolationRecord
from redraft.protocol.violations import replace_violations

_LIST_INDEX = re.compile(r"(?<![^.])\d++\.")
LINE_LOCATION = re.compile(r"line (?P<line>\d++), column (?P<column>\d++)")
"""The location that a redaction reports for text outside every entry."""
_KEY_NUMBER = re.compile(r"0\d++\.")
"""The prefix that makes the key of an entry unique within the parts."""
_WHOLE_FILE_CHECKS = (CheckName.FIELDS, CheckName.NOTHING_EDITED)
"""The checks that are evaluated for the whole file, because a part's result may not apply to it."""


class Parts(ABC):
    """The requests for selected entries of a file, one request per part.

    `max_cost` and `token_budget` are divided among the parts by size.
    """

    def __init__(
        self, request: Mapping[str, Any], texts: Sequence[str], *, has_all_entries: bool
    ) -> None:
        """Build a request for each of `texts`. `has_all_entries` is False for a subset."""
        self._has_all_entries = has_all_entries
        total_length = sum(map(len, texts))
        self.requests = [
            _build_part_request(request, part_number, len(text) / total_length) | {"text": text}
            for part_number, text in enumerate(texts, start=1)
        ]

    @abstractmethod
    def parse_texts(self, job_texts: Sequence[str]) -> dict[Entry, str]:
        """Return the edited text of each entry, from `job_texts`, one revision per job."""

    @abstractmethod
    def get_locations(self, job_index: int, location: str) -> Sequence[str | None]:
        """Return the locations in the file that correspond to `location` in a job's text.

        The result is empty if `location` is unknown, and has several items for deduplicated
        entries.
        """

    def merge_results(self, results: Sequence[Result]) -> Result:
        """Return one result without `text`. Raises JobFailed unless every job is done.

        `results` has one item for each part. Usage and estimates are summed, findings get their
        locations in the file, and the other fields are those of the most severe result. If the
        parts cover every entry, JobFailed is also raised if a step's failures left every part
        unedited.
        """
        if not results:
            return Result(status="done", stop_reason="completed")
        most_severe_index = max(
            range(len(results)), key=lambda index: _get_severity_key(results[index])
        )
        merged_result = results[most_severe_index].model_copy(
            update={"text": None, "changes": None, "offset_unit": None}
        )
        merged_result.usage = reduce(Usage.add, (result.usage for result in results), Usage(cost=0))
        if merged_result.error:
            violations = self._relocate_findings(most_severe_index, merged_result.error.breaches)
            merged_result.error = replace_violations(merged_result.error, violations)
        if merged_result.status != "done":
            raise JobFailed(merged_result)
        if merged_result.estimate:
            merged_result.estimate = reduce(
                Usage.add, (result.estimate or Usage() for result in results)
            )
        merged_result.unedited, merged_result.doubts = [], []
        for index, result in enumerate(results):
            merged_result.unedited += self._relocate_findings(index, result.unedited)
            doubts = [doubt for doubt in result.doubts if doubt.check not in _WHOLE_FILE_CHECKS]
            merged_result.doubts += self._relocate_findings(index, doubts)
        if self._has_all_entries:
            _reject_empty_edit(results, merged_result)
        return merged_result

    def _relocate_findings[T: (Notice, ViolationRecord)](
        self, job_index: int, findings: Iterable[T]
    ) -> list[T]:
        """Return a copy of each finding for every location in the file that it applies to.

        A finding whose location is unknown keeps its `place`.
        """
        return [
            finding.model_copy(update={"place": location})
            for finding in findings
            for location in self.get_locations(job_index, finding.place or "") or [finding.place]
        ]


class JsonParts(Parts):
    """Sends entries as the members of JSON objects. Identical entries are sent once."""

    def __init__(
        self,
        request: Mapping[str, Any],
        entries: Iterable[Entry],
        max_text_bytes: int,
        *,
        has_all_entries: bool,
        attributes: Mapping[str, object] | None = None,
        locale_entry: Entry | None = None,
    ) -> None:
        """Serialize `entries` into parts of at most `max_text_bytes`.

        `attributes` describe the file to the worker. `locale_entry` is an ARB file's `@@locale`.

        ARB is Flutter's JSON format for translations. `has_all_entries` is False if `entries` are a
        subset of the file.
        """
        identical_entry_groups: dict[object, list[Entry]] = {}
        for entry in entries:
            identical_entry_groups.setdefault(_get_deduplication_key(entry), []).append(entry)
        self._entries_by_key: dict[str, list[Entry]] = {}
        members = []
        for index, identical_entries in enumerate(identical_entry_groups.values()):
            entry = identical_entries[0]
            # The number looks like a list index, so that `fields` still matches the path.
            key = f"0{index}.{entry.path}" if entry.path else entry.location
            self._entries_by_key[_normalize_key(key)] = identical_entries
            members.append((entry.location, _serialize_entry(key, entry)))
        if locale_entry:
            self._entries_by_key["@@locale"] = [locale_entry]

        def serialize_part(batch: list[str], *, is_partial_file: bool) -> str:
            """Return a JSON object of the metadata and the serialized members in `batch`.

            `is_partial_file` tells the worker that the part is not the whole file.
            """
            metadata: dict[str, object] = {"@@locale": locale_entry.text} if locale_entry else {}
            part_attributes = dict(attributes or {})
            if is_partial_file:
                part_attributes["excerpt"] = True
            if part_attributes:
                metadata[f"@@{PART_ATTRIBUTE}"] = part_attributes
            lines = [_serialize_members(metadata), *batch] if metadata else batch
            return "{\n" + ",\n".join(lines) + "\n}"

        overhead_bytes = len(serialize_part([], is_partial_file=True).encode())
        batches = split_by_size(members, overhead_bytes, max_text_bytes)
        is_partial_file = len(batches) > 1 or not has_all_entries
        texts = [serialize_part(batch, is_partial_file=is_partial_file) for batch in batches]
        super().__init__(request, texts, has_all_entries=has_all_entries)

    def parse_texts(self, job_texts: Sequence[str]) -> dict[Entry, str]:
        texts: dict[Entry, str] = {}
        for job_text in job_texts:
            for key, text in json.loads(job_text).items():
                for entry in self._entries_by_key.get(_normalize_key(key), ()):
                    # Every part has `@@locale`, and only an edited part changes its value.
                    if entry not in texts or text != entry.text:
                        texts[entry] = text
        return texts

    def get_locations(self, job_index: int, location: str) -> Sequence[str | None]:
        if match := LINE_LOCATION.fullmatch(location):  # Each line starts with an entry's key.
            line = self.requests[job_index]["text"].split("\n")[int(match["line"]) - 1]
            location = json.JSONDecoder().raw_decode(line)[0]
        return [entry.location for entry in self._entries_by_key.get(_normalize_key(location), ())]


def _reject_empty_edit(results: Sequence[Result], merged_result: Result) -> None:
    """Raise JobFailed if a step edited nothing in every part, as a whole-file job would.

    The step must have an error code in at least one part, and an unedited passage in
    `merged_result`. A step that only had nothing to edit does not fail.
    """
    error_codes_by_step: dict[int, list[ErrorCode | None]] = {}
    for result in results:
        for marker in filter(None, map(NothingEditedMarker.from_notice, result.doubts)):
            error_codes_by_step.setdefault(marker.step, []).append(marker.error_code)
    for step_number, error_codes in sorted(error_codes_by_step.items()):
        violations = [notice for notice in merged_result.unedited if notice.step == step_number]
        first_error_code = next(filter(None, error_codes), None)
        if len(error_codes) == len(results) and first_error_code and violations:
            raise_check_failure(
                merged_result, violations, code=first_error_code, suggests_partial=False
            )


def split_by_size(
    items: Sequence[tuple[str, str]], overhead_bytes: int, max_text_bytes: int
) -> list[list[str]]:
    """Group the texts of `(location, text)` items into batches of similar size.

    A batch fits in `max_text_bytes` with `overhead_bytes` and a two-byte separator after each text.

    The order is preserved. Raises InvalidRequest, naming the location, if one text does not fit.
    """
    item_byte_counts = [len(text.encode()) + 2 for _, text in items]
    capacity_bytes = max_text_bytes - overhead_bytes
    min_batch_count = max(1, math.ceil(sum(item_byte_counts) / max(1, capacity_bytes)))
    target_batch_bytes = sum(item_byte_counts) / min_batch_count
    batches: list[list[str]] = []
    batch_bytes = 0
    for (location, text), item_bytes in zip(items, item_byte_counts, strict=True):
        if item_bytes > capacity_bytes:
            raise InvalidRequest(
                f"{location} exceeds the limit of {max_text_bytes} bytes (REDRAFT_MAX_TEXT_BYTES)"
            )
        if (
            not batches
            or batch_bytes >= target_batch_bytes
            or batch_bytes + item_bytes > capacity_bytes
        ):
            batches.append([])
            batch_bytes = 0
        batches[-1].append(text)
        batch_bytes += item_bytes
    return batches


def _get_deduplication_key(entry: Entry) -> object:
    """Return a key that is equal for the entries that can share one edit."""
    if not entry.is_self_contained:
        return entry
    return entry.text, entry.serialized_context, entry.role, _LIST_INDEX.sub("", entry.path)


def _normalize_key(key: str) -> str:
    """Return the number prefix of `key`, such as "07.", or `key` itself if it has no such prefix.

    The rest of a numbered key is ignored, because a redaction may rewrite the key's path.
    """
    match = _KEY_NUMBER.match(key)
    return match[0] if match else key


def _serialize_entry(key: str, entry: Entry) -> str:
    """Return the JSON member for `entry`, followed by its context and role as ARB attributes."""
    values = {"description": entry.serialized_context, "x-role": entry.role}
    attributes = {name: value for name, value in values.items() if value}
    metadata = {f"@{key}": attributes} if attributes else {}
    return _serialize_members({key: entry.text, **metadata})


def _serialize_members(members: Mapping[str, object]) -> str:
    """Return the JSON of `members` without the enclosing braces."""
    return to_json(members)[1:-1].decode()


def _get_severity_key(result: Result) -> tuple[bool, bool, bool]:
    """Return a sort key that orders results as: failed > cancelled > not approved."""
    return bool(result.error), result.status != "done", result.approved is False


def _build_part_request(
    request: Mapping[str, Any], part_number: int, budget_fraction: float
) -> dict[str, Any]:
    """Return `request` for `part_number`, from 1, with its budgets scaled by `budget_fraction`.

    From the second part on, an explicit `job_id` gets the suffix ":PART_NUMBER".
    """
    part_request = dict(request)
    if part_number > 1 and request.get("job_id"):
        part_request["job_id"] = f"{request['job_id']}:{part_number}"
    if budget_fraction < 1 and type(request.get("max_cost")) in (int, float):
        part_request["max_cost"] *= budget_fraction
    if budget_fraction < 1 and type(request.get("token_budget")) is int:
        part_request["token_budget"] = max(1, int(request["token_budget"] * budget_fraction))
    return part_request
