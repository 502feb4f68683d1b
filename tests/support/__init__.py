"""Helpers for tests and benchmarks: real servers and processes, and mocks of other services."""
