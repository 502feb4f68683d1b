"""`redraft edit`. Start at `command.py`."""
