"""The built-in checks. Each reports one kind of difference between a source text and its edit.

A check is a `Check` record (base.py), defined at the end of the file that has its finder. No check
sees the step's instruction: `StepPolicy` decides which findings the step permits.
"""
