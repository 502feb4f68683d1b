"""The state of a job while one worker has its lease. The packages `job` and `calls` import it."""
