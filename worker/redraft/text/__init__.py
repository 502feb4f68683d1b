"""Analysis of plain prose: words, sentences, alignment, diffs, languages, quantities and terms.

This package does not parse markup and does not call a model.
"""
