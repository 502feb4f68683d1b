"""Converts files and options into the fields of a request."""
