"""The wire APIs. Each module serialises requests and parses responses, and does no network I/O."""
