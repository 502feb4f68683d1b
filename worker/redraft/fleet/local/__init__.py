"""Private runs: one command's own Redis process and worker, and their on-disk storage.

The production worker and `store` do not import this package.
"""
