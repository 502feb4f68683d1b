"""Reads and repacks the ZIP container of a .docx, with bounded memory usage.

A member is a file in the ZIP, and a part is a member that contains XML.
"""

import posixpath
import re
import zlib
from collections.abc import Iterator, Mapping
from copy import copy
from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lxml import etree

from redraft.formats.word.elements import Element
from redraft.protocol.errors import InvalidRequest

_MEGABYTE = 1024 * 1024
MAX_DOCX_BYTES = 64 * _MEGABYTE
MAX_UNPACKED_BYTES = 256 * _MEGABYTE
MAX_XML_BYTES = 64 * _MEGABYTE
MAX_MEMBER_COUNT = 10_000
MAX_XML_ELEMENTS = 1_000_000
MAX_XML_NODES = 3_000_000
"""A parsed node takes about 128 bytes. An element or a text is one node. An attribute is two."""

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DIRECTORY_ENTRY_SIGNATURE = b"PK\1\2"
_ENCRYPTED_FLAG = 0x1
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError)
# Other encodings can hide markup from `_count_nodes`. The first alternative is EBCDIC.
_UNCOUNTABLE_ENCODING = re.compile(
    rb"""Lo\xa7\x94|<\?xml[^>]*?encoding\s*+=\s*+["'](?!utf-?(?:8|16)|iso-8859|windows-125|us-ascii)""",
    re.IGNORECASE,
)
_SAVE_AGAIN_HINT = "open the file in Word and save it again as .docx"


class Relationship(NamedTuple):
    kind: str
    """The last segment of the type URI, which is the same in Strict and Transitional files."""
    target: str
    """The name of a part, or an external URL, in lower case."""


class Package:
    """The members of a ZIP, by lower-case name. Any invalid content raises `InvalidRequest`."""

    def __init__(self, content: bytes) -> None:
        _check_size_limit(len(content), MAX_DOCX_BYTES, "the file size")
        if content.startswith(_OLE_SIGNATURE):
            raise InvalidRequest(
                "the file is a legacy .doc or is password-protected; "
                "save the file as an unencrypted .docx"
            )
        # The signatures are counted first, because parsing a million directory entries is slow.
        if (member_count := content.count(_DIRECTORY_ENTRY_SIGNATURE)) > MAX_MEMBER_COUNT:
            raise InvalidRequest(
                f"the zip archive has {member_count:,} members, and the limit is "
                f"{MAX_MEMBER_COUNT:,}; split the document"
            )
        try:
            self._zip = ZipFile(BytesIO(content))
        except _ZIP_ERRORS:
            raise InvalidRequest(
                f"the file is not a zip archive, or is truncated; {_SAVE_AGAIN_HINT}"
            ) from None
        members = self._zip.infolist()
        self.unpacked_bytes = sum(member.file_size for member in members)
        _check_size_limit(self.unpacked_bytes, MAX_UNPACKED_BYTES, "the uncompressed file size")
        self._members = {member.filename.lower(): member for member in members}
        has_duplicate_names = len(self._members) < len(members)
        has_overlapping_data = sum(member.compress_size for member in members) > len(content)
        if has_duplicate_names or has_overlapping_data:
            raise InvalidRequest(f"the zip central directory is corrupt; {_SAVE_AGAIN_HINT}")
        self._xml_bytes = self._element_count = self._node_count = 0

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def read_member(self, name: str) -> bytes:
        return b"".join(self._read_chunks(self._members[name]))

    def check_members(self) -> None:
        """Verify every member's checksum, so that a corrupt file fails before any model call."""
        for member in self._members.values():
            for _ in self._read_chunks(member):
                pass

    def get_relationships(self, part_name: str) -> list[Relationship]:
        """Return the relationships of a part, or of the package if `part_name` is ""."""
        directory, file_name = posixpath.split(part_name)
        if (name := posixpath.join(directory, "_rels", f"{file_name}.rels")) not in self:
            return []
        relationships = []
        for element in self.parse_parts([name])[name]:
            target = unquote(element.get("Target", "")).lower()
            if element.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", directory, target)).lstrip("/")
            relationships.append(Relationship(element.get("Type", "").rpartition("/")[2], target))
        return relationships

    def parse_parts(self, names: list[str]) -> dict[str, Element]:
        """Return the root of each part by name. The XML limits apply to the sum of all calls."""
        members = {name: self._members[name] for name in names}
        self._xml_bytes += sum(member.file_size for member in members.values())
        _check_size_limit(self._xml_bytes, MAX_XML_BYTES, "the uncompressed XML size")
        return {name: self._parse_member(member) for name, member in members.items()}

    def repack(self, replacements: Mapping[str, Element | bytes]) -> bytes:
        """Return the ZIP with new content for the members in `replacements`, by name.

        A name that is not already a member is ignored.
        """
        output = BytesIO()
        with ZipFile(output, "w") as archive:
            archive.comment = self._zip.comment
            for name, member in self._members.items():
                content = replacements[name] if name in replacements else self.read_member(name)
                if not isinstance(content, bytes):
                    content = etree.tostring(content, encoding="UTF-8", standalone=True)
                member_copy = copy(member)
                archive.writestr(member_copy, content)
                member_copy.external_attr = member.external_attr  # `writestr` replaces a zero.
        return output.getvalue()

    def _parse_member(self, member: ZipInfo) -> Element:
        """Return the XML root of `member`, without comments. Reject malformed XML or a DOCTYPE."""
        parser = etree.XMLParser(
            resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
        )
        try:
            root = etree.fromstring(b"".join(self._read_xml_chunks(member)), parser)
        except etree.XMLSyntaxError as error:
            raise InvalidRequest(
                f"{member.filename}, line {error.lineno}: the XML is malformed; {_SAVE_AGAIN_HINT}"
            ) from None
        if root.getroottree().docinfo.doctype:
            raise InvalidRequest(
                f"{member.filename} has a DOCTYPE, which Word does not allow; {_SAVE_AGAIN_HINT}"
            )
        return root

    def _read_xml_chunks(self, member: ZipInfo) -> Iterator[bytes]:
        """Yield the chunks of `member`, and add its nodes to the package's totals.

        Raise `InvalidRequest` if a total exceeds its limit, or if the encoding prevents counting.
        """
        for index, chunk in enumerate(self._read_chunks(member)):
            if index == 0 and _UNCOUNTABLE_ENCODING.match(chunk):
                raise InvalidRequest(
                    f"{member.filename} is not encoded as UTF-8 or UTF-16; {_SAVE_AGAIN_HINT}"
                )
            element_count, node_count = _count_nodes(chunk)
            self._element_count += element_count
            self._node_count += node_count
            check_count_limit(self._element_count, MAX_XML_ELEMENTS, "XML elements")
            check_count_limit(self._node_count, MAX_XML_NODES, "XML nodes")
            yield chunk

    def _read_chunks(self, member: ZipInfo) -> Iterator[bytes]:
        """Yield the unpacked bytes of `member`, with bounded memory.

        zipfile stops at the size in the directory, and a wrong size fails the checksum. That bounds
        memory only if `read` has a size argument, and only for Word's compression methods.
        """
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise InvalidRequest(
                f"{member.filename} is encrypted; save the file without a password"
            )
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InvalidRequest(
                f"{member.filename} uses compression method {member.compress_type}, "
                "which Word does not support; recompress the archive with deflate"
            )
        try:
            with self._zip.open(member) as stream:
                while chunk := stream.read(_MEGABYTE):
                    yield chunk
        except _ZIP_ERRORS:
            raise InvalidRequest(f"{member.filename} is corrupt; {_SAVE_AGAIN_HINT}") from None


def _count_nodes(xml: bytes) -> tuple[int, int]:
    """Return upper bounds for the numbers of elements and of all nodes, without parsing."""
    xml = xml.replace(b"\0", b"")  # This reduces the markup of UTF-16 to ASCII.
    element_count = xml.count(b"<") - xml.count(b"</")
    text_count = xml.count(b">") - xml.count(b"><")
    return element_count, element_count + text_count + 2 * xml.count(b"=")


def check_count_limit(count: int, max_count: int, unit: str) -> None:
    """Raise `InvalidRequest` if `count` exceeds `max_count`. `unit` names what was counted."""
    if count > max_count:
        raise InvalidRequest(
            f"the file exceeds the limit of {max_count:,} {unit}; split the document"
        )


def _check_size_limit(size_bytes: int, max_bytes: int, size_name: str) -> None:
    if size_bytes > max_bytes:
        raise InvalidRequest(
            f"{size_name} is {size_bytes:,} bytes, and the limit is {max_bytes // _MEGABYTE} MB; "
            "split the document or compress its images"
        )
