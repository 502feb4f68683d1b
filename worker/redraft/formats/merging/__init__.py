"""Three-way merges, which apply manual corrections of an output to its next version.

The versions have git's names: `base` is the previous output of redraft, `theirs` is that output
with corrections, and `ours` is the new output. Variables have the prefixes `base_`, `their_` and
`our_`. If both sides changed the same item, `theirs` is kept. `three_way.py` has the logic that all
formats share, and `formats/registry.py` names the merger of each format.
"""
