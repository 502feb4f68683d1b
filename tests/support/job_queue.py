"""Helpers for tests of the job queue and of Redis."""


def build_requests(job_count, **fields):
    """Return `job_count` fold requests, whose texts are "cat 0", "cat 1" and so on."""
    return [
        {"text": f"cat {index}", "steps": ["cat -> dog"], **fields} for index in range(job_count)
    ]


async def collect_seqs(job):
    """Follow `job` to its end, and return the `seq` of each stored event."""
    return [event.seq async for event in job.events() if event.seq]
