"""Splices validated edits into the source, and reports or fails on what is left unedited."""
