"""Completes and checks a redaction on the final output, including text not sent to the model.

`removed.py` derives the data that a step removed, and `scanner.py` finds that data in any string.
`texts.py` and `word.py` replace it throughout an output, and report the remaining personal data.
"""
