"""`--out`: updates an earlier output, reusing its translations and keeping its corrections.

A correction is a change that a person has made to the output file. Start at `output_plan.py`.
"""
