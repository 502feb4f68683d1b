"""Plugins: steps and checks that users write in Python, and that a worker loads by name."""
