"""Process-level support: imports, logs, signals, tracing, back-off and calls to user code."""
