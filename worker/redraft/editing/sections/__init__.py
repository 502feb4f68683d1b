"""Splits a document into sections, prompts the model for each, and retries invalid replies."""
