"""Fold and refine: the bounded editing loops. They import neither Redis, arq nor a provider SDK.

`job.py` runs `fold.py` and `refine.py`, which call an `Editor`. Within one step, text moves through
the subpackages in one direction:

1. `steps/` defines what the step asks for and which changes it permits.
2. `sections/` splits the text, builds the prompts and retries invalid replies.
3. `replies/` parses, normalizes and validates a reply, using `checks/` and `rules/`.
4. `output/` splices the accepted edits into the source and reports what is left unedited.

`entries/` applies the same stages to each entry of a JSON, CSV, PO or subtitle file.

A step is one editing instruction. Fold applies a list of steps in order. Refine alternates reviews
and revisions until a review approves the text.
"""
