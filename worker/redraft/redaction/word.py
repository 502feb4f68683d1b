"""Completes the redaction of a Word file in every member of its package, and checks the result.

Removed data is personal data that a model's edit replaced with placeholders. To complete the
redaction is to replace it wherever it still occurs. A leak is confirmed personal data that remains,
or a file that could not be checked. A doubt is a possible leak.
"""

import email
from collections.abc import Iterator
from contextlib import suppress

from redraft.formats.word.elements import Element
from redraft.formats.word.package import Package
from redraft.protocol.errors import InvalidRequest
from redraft.redaction.report import RedactionReport, ReportItem
from redraft.redaction.scanner import REMOVED_DATA_REMAINS, PersonalDataScanner
from redraft.redaction.word_xml import XmlRedactor

_XML_SUFFIXES = (".xml", ".rels", ".vml", ".svg")
_TEXT_SUFFIXES = (".htm", ".html", ".xhtml", ".txt")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".wdp")
_FONT_SUFFIXES = (".odttf", ".ttf")
_ZIP_SIGNATURE = b"PK\3\4"
_MAX_NESTING_DEPTH = 2
_MAX_EMBEDDED_BYTES = 32 * 1024 * 1024
_MIN_BINARY_WORD_LENGTH = 5
_WINDOW_BYTES, _WINDOW_OVERLAP_BYTES = 200_000, 1000

_UNREAD_MEMBER_REASON = (
    "pictures and embedded files may contain personal data that the model did not read; "
    "check them in Word"
)
_UNCHECKED_MEMBER_REASON = (
    "an embedded file is corrupt, is nested too deeply, or exceeds the total limit of "
    f"{_MAX_EMBEDDED_BYTES >> 20} MiB for checked files; remove the embedded file in Word"
)


def complete_word_redaction(
    content: bytes, scanner: PersonalDataScanner
) -> tuple[bytes, RedactionReport]:
    """Replace the removed data and the authors' names in the Word file `content`.

    Return the new file, and the report of the personal data that could not be replaced.
    """
    redactor = _PackageRedactor(scanner)
    return redactor.redact_package(content, location_prefix="", depth=0), redactor.report


class _PackageRedactor:
    """Redacts each member of a ZIP package, and recurses into embedded packages."""

    def __init__(self, scanner: PersonalDataScanner) -> None:
        self.report = RedactionReport()
        self._scanner = scanner
        self._embedded_bytes = 0
        self._has_reported_unread_member = False

    def redact_package(self, content: bytes, location_prefix: str, depth: int) -> bytes:
        """Return the ZIP file `content` with its members redacted. `depth` is 0 unless embedded.

        Leaks and doubts are added to `report`, at locations that start with `location_prefix`.
        Images and fonts are not scanned.
        """
        package, changed_members = Package(content), dict[str, Element | bytes]()
        for name in package:
            if depth and self._embedded_bytes > _MAX_EMBEDDED_BYTES:
                break
            location = location_prefix + self._scanner.mask(name)
            self._report_leaks(name, location)
            if name.endswith(_IMAGE_SUFFIXES):
                self._report_unread_member(location)
            elif not name.endswith(_FONT_SUFFIXES):
                member = self._redact_member(package, name, location, depth)
                if member is not None:
                    changed_members[name] = member
        return package.repack(changed_members) if changed_members else content

    def _redact_member(
        self, package: Package, name: str, location: str, depth: int
    ) -> Element | bytes | None:
        """Return the member's new content, or None if it is unchanged.

        A member beyond the total of `_MAX_EMBEDDED_BYTES` is left unchanged, and reported as a
        leak.
        """
        content, root = package.read_member(name), None
        if name.endswith(_XML_SUFFIXES):
            with suppress(InvalidRequest):  # Invalid XML is scanned as an embedded file.
                root = package.parse_parts([name])[name]
        if root is None or depth:
            self._embedded_bytes += len(content)
            if self._embedded_bytes > _MAX_EMBEDDED_BYTES:
                self.report.add_item("leak", ReportItem("", _UNCHECKED_MEMBER_REASON, location))
                return None
        if root is not None:
            redactor = XmlRedactor(self._scanner, self.report, location)
            redactor.redact_tree(root)
            # The parser has dropped any XML comments, so writing the tree removes them.
            return root if redactor.has_changes or b"<!--" in content else None
        redacted_content = self._redact_embedded_file(content, name, location, depth)
        return redacted_content if redacted_content != content else None

    def _redact_embedded_file(self, content: bytes, name: str, location: str, depth: int) -> bytes:
        """Return `content` redacted if it is a package or text, and report any remaining leaks."""
        if content:
            self._report_unread_member(location)
        if content.startswith(_ZIP_SIGNATURE):
            with suppress(InvalidRequest):
                if depth < _MAX_NESTING_DEPTH:
                    return self.redact_package(content, f"{location}: ", depth + 1)
            self.report.add_item("leak", ReportItem("", _UNCHECKED_MEMBER_REASON, location))
            return content
        if name.endswith(_TEXT_SUFFIXES):
            text = content.decode(errors="surrogateescape")
            content = self._scanner.mask(text).encode(errors="surrogateescape")
        is_mime = name.endswith((".mht", ".mhtml"))
        for payload in _decode_mime_parts(content) if is_mime else [content]:
            for text in _decode_windows(payload):
                self._report_leaks(text, location)
        return content

    def _report_leaks(self, text: str, location: str) -> None:
        """Report the personal data in `text` as leaks, without quoting it and without duplicates.

        Doubts are omitted, and so are short single words of a name (false positives).
        """
        for start, end, placeholder, severity, reason, is_single_word in self._scanner.scan(text):
            is_false_positive = is_single_word and end - start < _MIN_BINARY_WORD_LENGTH
            if (placeholder or severity == "leak") and not is_false_positive:
                item = ReportItem("", REMOVED_DATA_REMAINS if placeholder else reason, location)
                if item not in self.report.leaks:
                    self.report.add_item("leak", item)

    def _report_unread_member(self, location: str) -> None:
        """Report one doubt per Word file about the members that were not sent to the model."""
        if not self._has_reported_unread_member:
            self._has_reported_unread_member = True
            self.report.add_item("doubt", ReportItem("", _UNREAD_MEMBER_REASON, location))


def _decode_mime_parts(content: bytes) -> Iterator[bytes]:
    """Yield the MIME message `content`, and then the decoded payload of each text part."""
    yield content
    for part in email.message_from_bytes(content).walk():
        payload = part.get_payload(decode=True)
        if isinstance(payload, bytes) and part.get_content_maintype() == "text":
            yield payload


def _decode_windows(content: bytes) -> Iterator[str]:
    """Yield overlapping ranges of `content`, in each encoding that an embedded file may mix."""
    for start in range(0, len(content), _WINDOW_BYTES):
        window = content[start : start + _WINDOW_BYTES + _WINDOW_OVERLAP_BYTES]
        yield window.decode(errors="replace")
        if not window.isascii():
            yield window.decode("cp1252", "replace")
        if b"\0" in window:
            yield from (window[offset:].decode("utf-16-le", "replace") for offset in (0, 1))
