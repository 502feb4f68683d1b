"""Sends completion requests to a model's server through the openai SDK.

`provider.py` is the entry point. It combines the wire APIs (`apis/`), what is known in advance
about each vendor (`profiles.py`), what is learned at run time (`capabilities.py` and
`output_limits.py`), and prices (`prices.py`).
"""
