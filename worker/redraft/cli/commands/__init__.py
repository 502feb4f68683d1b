"""The implementations of the commands that `cli/app.py` declares."""
