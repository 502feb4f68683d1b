"""Validates the prefix of a fleet's Redis keys and channels."""

import re

from redraft.protocol.errors import SetupError


def validate_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w:.{}/-]*", prefix, re.ASCII):
        raise SetupError(
            f"REDRAFT_PREFIX {prefix!r} may contain only letters, digits and _:.-/{{}}"
        )
    return prefix
