"""Parses a reply, normalizes it, and validates it against the passage that was sent."""
