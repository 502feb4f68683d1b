"""The data that clients and workers exchange: requests, events, results and errors. No I/O."""
