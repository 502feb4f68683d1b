"""Makes a job's model calls: retries, budgets, scheduling, rate limits and outages.

A prompt passes through `retries.py` (attempts and stored replies), `model_caller.py` (model choice
and budget), `endpoint.py` (rate limit errors), `scheduler.py` (permits) and `sender.py`.
"""
