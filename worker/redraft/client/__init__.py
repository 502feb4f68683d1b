"""The Python client, which submits jobs and follows them through Redis."""
