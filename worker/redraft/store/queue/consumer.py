"""A worker's side of the queue: claiming jobs, and refreshing their leases.

A *lease* is one worker's exclusive right to run a job. It expires unless it is refreshed within
`lease_seconds`.
"""

from collections.abc import Sequence

from redraft.protocol.reports import WorkerReport
from redraft.store.queue import scripts
from redraft.store.queue.claims import Claim, HeartbeatResponse, LeaseRenewal, WorkerCapacity
from redraft.store.server.connection import Connection


class QueueConsumer:
    def __init__(self, connection: Connection, worker_id: str, lease_seconds: float) -> None:
        self.has_unconfirmed_claim = False
        """Whether the last claim has no reply, so it may have leased jobs unknown to the worker."""
        self._connection = connection
        self._worker_id = worker_id
        self._lease_ms = round(lease_seconds * 1000)
        self._claim_number = 0

    async def claim_jobs(self, capacity: WorkerCapacity) -> scripts.ClaimBatch:
        """Lease due jobs, up to `capacity`.

        If `has_unconfirmed_claim`, repeat the last claim. If Redis had run it, that returns the
        jobs that it leased, and leases no others.
        """
        if not self.has_unconfirmed_claim:
            self._claim_number += 1
        self.has_unconfirmed_claim = True
        batch = await scripts.claim_jobs(
            self._connection,
            worker_id=self._worker_id,
            claim_number=self._claim_number,
            lease_ms=self._lease_ms,
            capacity=capacity,
        )
        self.has_unconfirmed_claim = False
        return batch

    async def send_heartbeat(
        self, report: WorkerReport, renewals: Sequence[LeaseRenewal]
    ) -> HeartbeatResponse:
        """Store `report`, refresh the leases of `renewals`, and elect the fleet's leader."""
        return await scripts.send_heartbeat(
            self._connection,
            worker_id=self._worker_id,
            lease_ms=self._lease_ms,
            report=report,
            renewals=renewals,
        )

    async def refresh_leases(self, claims: Sequence[Claim]) -> None:
        """Refresh leases without a heartbeat, for a worker whose event loop is blocked."""
        await scripts.refresh_leases(self._connection, claims=claims, lease_ms=self._lease_ms)

    async def deregister_worker(self) -> None:
        """Remove this worker and its report from the fleet, and end any term as its leader."""
        await scripts.deregister_worker(self._connection, worker_id=self._worker_id)
