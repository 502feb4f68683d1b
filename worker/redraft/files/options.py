"""The request and the settings that apply to every file of a run.

A pipeline is a named set of default request fields. The request field `fields` selects the JSON
keys or CSV columns to edit. A part is a job whose text has only some of a file's strings.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from redraft.formats.registry import JSON
from redraft.protocol.envelope import decode_envelope, encode_envelope
from redraft.protocol.errors import InvalidRequest
from redraft.protocol.formats import FORMATS_WITH_FIELDS, AnyFormat
from redraft.protocol.pipelines import Pipeline
from redraft.protocol.requests import SUBMISSION_OPTIONS, EditRequest


@dataclass(frozen=True)
class FileOptions:
    """The options that turn a file into requests."""

    request: Mapping[str, Any]
    """The fields of a job's request, without `text`."""
    pipelines: Mapping[str, Mapping[str, Any]]
    """The fields of each known pipeline, by its name."""
    max_text_bytes: int
    """The size limit of one job's text."""
    omits_tracked_changes: bool = False
    """Whether a Word file is written without tracked changes."""
    encoding: str = "utf-8"
    """The encoding of a text file that has no byte order mark."""

    def get_field(self, name: str) -> Any:
        """Return the request's value for `name` or, if that is falsy, the pipeline's, or None."""
        return self.request.get(name) or self.pipeline.get(name)

    def build_request(self, format: str) -> dict[str, Any]:
        """Return the request for `format`. `fields` is kept only for JSON and CSV."""
        request = {**self.request, "format": format}
        if format not in FORMATS_WITH_FIELDS:
            request.pop("fields", None)
            if "fields" in request.get("rules", ()):
                request["rules"] = request["rules"] | {"fields": {}}
        return request

    def build_parts_request(self, format: str) -> dict[str, Any]:
        """Return the request for the JSON parts of a file in `format`."""
        request = self.build_request(format) | {"format": JSON.name}
        if format not in FORMATS_WITH_FIELDS and self.pipeline.get("fields"):
            request["fields"] = ["*"]  # The pipeline's `fields` would select no entry.
        return request

    def resolve_request(self, format: AnyFormat) -> EditRequest:
        """Return the validated request with its pipeline's fields. `text` is a placeholder."""
        fields = self.build_request(format) | {"text": "-"}
        job_fields = {name: fields[name] for name in fields if name not in SUBMISSION_OPTIONS}
        envelope = decode_envelope(encode_envelope(fields.get("kind", "fold"), job_fields))
        if self.pipeline:
            request = Pipeline(self.pipeline).resolve_request(envelope)
        else:
            request = envelope.parse_request()
        if not isinstance(request, EditRequest):
            raise InvalidRequest(f"kind: {request.kind!r} cannot edit a file; use fold or refine")
        return request

    @property
    def pipeline(self) -> Mapping[str, Any]:
        """The fields of the request's pipeline. Empty if `pipeline` is unset or unknown."""
        return self.pipelines.get(str(self.request.get("pipeline")), {})
