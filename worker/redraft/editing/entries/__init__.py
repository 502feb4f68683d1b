"""Edits the entries of a JSON, CSV, PO or subtitle file: sent in batches, checked one by one."""
