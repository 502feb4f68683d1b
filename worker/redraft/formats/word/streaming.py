"""Packs a .docx so that its first bytes are known before its content is.

The archive starts with the local header of `[Content_Types].xml`, which every package has. Its
checksum and sizes follow the data, in a data descriptor, and the header is padded with a growth
hint, which is the extra field that ECMA-376 Part 2 defines for padding.
"""

import struct
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

_FIRST_MEMBER = "[Content_Types].xml"
_PADDING_BYTES = 512
_GROWTH_HINT = struct.pack(
    f"<4H{_PADDING_BYTES}x", 0xA220, 4 + _PADDING_BYTES, 0xA028, _PADDING_BYTES
)
_LOCAL_HEADER_BYTES = 30


class _UnseekableBuffer(BytesIO):
    """A buffer that cannot seek, which makes zipfile write data descriptors."""

    def seek(self, *_: object) -> int:
        raise OSError("the buffer is not seekable")


def repack_for_streaming(content: bytes) -> bytes:
    """Return an archive that has the members of `content`, and starts with STREAM_PREFIX."""
    with ZipFile(BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    first_name = next((name for name in members if name.lower() == _FIRST_MEMBER.lower()), "")
    return _pack_members(members.pop(first_name, b""), members)


def _pack_members(content_types: bytes, other_members: dict[str, bytes]) -> bytes:
    """Return a ZIP of `_FIRST_MEMBER`, with `content_types` and padding, and `other_members`."""
    buffer, first_member = _UnseekableBuffer(), ZipInfo(_FIRST_MEMBER)
    first_member.extra = _GROWTH_HINT
    with ZipFile(buffer, "w") as archive:
        archive.writestr(first_member, content_types, ZIP_DEFLATED)
        first_member.extra = b""  # The hint belongs in the local header only.
        for name, member_content in other_members.items():
            archive.writestr(ZipInfo(name), member_content, ZIP_DEFLATED)
    return buffer.getvalue()


STREAM_PREFIX = _pack_members(b"", {})[
    : _LOCAL_HEADER_BYTES + len(_FIRST_MEMBER) + len(_GROWTH_HINT)
]
