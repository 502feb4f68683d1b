"""The hash in the keys of stored replies, cache entries and action outcomes."""

import hashlib


def hash_parts(*parts: str) -> str:
    """Return a 128-bit hex digest. Stored keys depend on it, so it must never change."""
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()
