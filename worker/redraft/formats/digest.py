"""The hash that identifies texts and files in translation records and merge conflicts."""

import hashlib


def compute_digest(content: str | bytes) -> str:
    """Return the hash of `content` as 24 hex digits. It is stored, so it must not change."""
    content_bytes = content.encode() if isinstance(content, str) else content
    return hashlib.blake2b(content_bytes, digest_size=12).hexdigest()
