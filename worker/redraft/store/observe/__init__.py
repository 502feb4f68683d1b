"""Reading and following a job's events and result."""
