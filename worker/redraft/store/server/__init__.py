"""Connecting to Redis, and running commands and scripts on it."""
