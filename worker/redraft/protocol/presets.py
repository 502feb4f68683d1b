"""The preset names that code outside `editing/` needs, because redraft-client has no `editing/`."""

REDACT_PRESET = "redact"
