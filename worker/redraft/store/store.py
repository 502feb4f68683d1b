"""The entry point to the store for clients and workers."""

from redraft.store.groups.exporter import GroupExporter
from redraft.store.groups.group_store import GroupStore
from redraft.store.jobs.job_store import JobStore
from redraft.store.model_targets import ModelTargetStore
from redraft.store.observe.job_reader import JobReader
from redraft.store.observe.observer import Observer
from redraft.store.pipelines.pipeline_store import PipelineStore
from redraft.store.reports.listing import JobListing
from redraft.store.reports.reporter import Reporter
from redraft.store.server.batch_reader import BatchReader
from redraft.store.server.connection import Connection
from redraft.store.server.subscriber import Subscriber
from redraft.store.sessions.session_store import SessionStore


class Store:
    """The store's components, which share one connection for commands and one for pub/sub."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.subscriber = Subscriber(connection.server)
        self.batch_reader = BatchReader(connection)
        self.jobs = JobStore(connection, self.batch_reader)
        self.groups = GroupStore(connection, self.jobs)
        self.sessions = SessionStore(connection, self.jobs)
        self.reports = Reporter(connection)
        self.listing = JobListing(connection)
        self.pipelines = PipelineStore(connection)
        self.model_targets = ModelTargetStore(connection)
        self.job_reader = JobReader(connection, self.batch_reader, self.jobs)
        self.exporter = GroupExporter(connection, self.groups, self.job_reader)
        self.observer = Observer(connection, self.subscriber, self.job_reader)

    async def close(self) -> None:
        await self.subscriber.close()
        await self.observer.close()
        await self.connection.close()
        await self.connection.server.close()
