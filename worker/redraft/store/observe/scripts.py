"""Typed calls to this package's Lua scripts."""

from collections.abc import Sequence
from typing import Literal

from redraft.store.server.connection import Connection

JobPhase = Literal["unfinished", "overdue", "finished", "missing"]
"""An `overdue` job is past its deadline, and has not been failed yet."""


async def read_job_phases(connection: Connection, *, job_ids: Sequence[str]) -> list[JobPhase]:
    """Return each job's phase. A job that was submitted with plain Redis commands is admitted.

    Admission creates its state hash, from which its deadline is read.
    """
    phases: list[JobPhase] = await connection.run_script("observe/read_job_phases", *job_ids)
    return phases
