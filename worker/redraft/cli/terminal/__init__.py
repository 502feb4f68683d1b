"""Prints results, events and progress."""
