"""`SyncClient`: a blocking facade that runs `Client` on an event loop in a background thread."""

import asyncio
import functools
import os
import selectors
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Iterator, Mapping
from typing import Any, Concatenate, Self

from redraft.client.client import Client
from redraft.client.handles import Group, Job
from redraft.client.session import Session
from redraft.protocol.ceilings import Ceilings

_END = sentinel("_END")


class _ClientThread:
    """An async client, and the thread whose event loop runs it.

    A forked child cannot reuse threads or sockets, so each process creates both on first use.
    """

    def __init__(self, create_client: Callable[[], Client]) -> None:
        self._create_client = create_client
        self._client = create_client()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._pid = os.getpid()
        self._start_lock = threading.Lock()
        self._parent_resources: list[object] = []

    def ensure_started(self) -> tuple[Client, asyncio.AbstractEventLoop]:
        """Return this process's client and event loop, starting the thread if necessary."""
        with self._start_lock:
            if self._pid != os.getpid():
                # Garbage-collecting the parent's objects would close sockets that the parent uses.
                self._parent_resources.append((self._client, self._loop))
                self._client, self._loop, self._pid = self._create_client(), None, os.getpid()
            if self._loop is None:
                # A forked child would share an epoll set, and unregister the parent's sockets.
                self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())
                threading.Thread(target=_run_event_loop, args=[self._loop], daemon=True).start()
            return self._client, self._loop

    def run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Block until `coroutine` has run on the loop. An interrupt cancels `coroutine`."""
        _, loop = self.ensure_started()
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def iterate_generator[T](self, generator: AsyncGenerator[T]) -> Iterator[T]:
        """Yield the items of `generator`, blocking while the background loop produces each."""

        async def get_next_item() -> Any:
            return await anext(generator, _END)

        # If the caller stops early, the loop closes the generator when it is garbage-collected.
        while (item := self.run_coroutine(get_next_item())) is not _END:
            yield item

    def close(self) -> None:
        """Close the client and stop the thread. A later call creates a new client and thread."""
        client, loop = self.ensure_started()
        self.run_coroutine(client.close())
        loop.call_soon_threadsafe(loop.stop)
        self._client, self._loop = self._create_client(), None


def _run_event_loop(loop: asyncio.AbstractEventLoop) -> None:
    """Run `loop` until it is stopped, then close its async generators and the loop."""
    loop.run_forever()
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


class _SyncProxy[Target]:
    """A blocking proxy for an async object.

    `get_target` derives that object from the client on each call, as a fork replaces the client.
    """

    def __init__(self, thread: _ClientThread, get_target: Callable[[Client], Target]) -> None:
        self._thread = thread
        self._get_target = get_target

    @property
    def _target(self) -> Target:
        client, _ = self._thread.ensure_started()
        return self._get_target(client)


def _wrap_coroutine[Target, **P, T](
    method: Callable[Concatenate[Target, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_SyncProxy[Target], P], T]:
    """Return a proxy method that blocks until the async `method` returns."""

    @functools.wraps(method)
    def call_method(self: _SyncProxy[Target], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._thread.run_coroutine(method(self._target, *args, **kwargs))

    return call_method


def _wrap_generator[Target, **P, T](
    method: Callable[Concatenate[Target, P], AsyncGenerator[T]],
) -> Callable[Concatenate[_SyncProxy[Target], P], Iterator[T]]:
    """Return a proxy method that iterates over the async generator `method`."""

    @functools.wraps(method)
    def call_method(self: _SyncProxy[Target], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return self._thread.iterate_generator(method(self._target, *args, **kwargs))

    return call_method


def _wrap_job_coroutine[Target, **P](
    method: Callable[Concatenate[Target, P], Coroutine[Any, Any, Job]],
) -> Callable[Concatenate[_SyncProxy[Target], P], SyncJob]:
    """Return a proxy method that converts the `Job` which `method` returns to a `SyncJob`."""

    @functools.wraps(method)
    def call_method(self: _SyncProxy[Target], /, *args: P.args, **kwargs: P.kwargs) -> SyncJob:
        job = self._thread.run_coroutine(method(self._target, *args, **kwargs))
        return SyncJob(self._thread, job.id)

    return call_method


class SyncJob(_SyncProxy[Job]):
    """`Job` without `await`."""

    def __init__(self, thread: _ClientThread, id: str) -> None:
        super().__init__(thread, lambda client: client.job(id))
        self.id = id

    result = _wrap_coroutine(Job.result)
    peek = _wrap_coroutine(Job.peek)
    events = _wrap_generator(Job.events)
    raw_events = _wrap_generator(Job.raw_events)
    log = _wrap_coroutine(Job.log)
    request = _wrap_coroutine(Job.request)
    resolved_request = _wrap_coroutine(Job.resolved_request)
    status = _wrap_coroutine(Job.status)
    cancel = _wrap_coroutine(Job.cancel)
    retry = _wrap_job_coroutine(Job.retry)
    delete = _wrap_coroutine(Job.delete)


class SyncGroup(_SyncProxy[Group]):
    """`Group` without `await`."""

    def __init__(self, thread: _ClientThread, id: str) -> None:
        super().__init__(thread, lambda client: client.group(id))
        self.id = id

    counts = _wrap_coroutine(Group.counts)
    failures = _wrap_coroutine(Group.failures)
    set_cap = _wrap_coroutine(Group.set_cap)
    notify = _wrap_coroutine(Group.notify)
    results = _wrap_generator(Group.results)
    cancel = _wrap_coroutine(Group.cancel)
    retry = _wrap_coroutine(Group.retry)
    delete = _wrap_coroutine(Group.delete)


class SyncSession(_SyncProxy[Session]):
    """`Session` without `await`."""

    def __init__(self, thread: _ClientThread, get_session: Callable[[Client], Session]) -> None:
        super().__init__(thread, get_session)
        self.id = self._target.id

    say = _wrap_job_coroutine(Session.say)
    set_state = _wrap_job_coroutine(Session.set_state)
    confirm = _wrap_job_coroutine(Session.confirm)
    read = _wrap_coroutine(Session.read)
    state = _wrap_coroutine(Session.state)
    history = _wrap_coroutine(Session.history)
    delete = _wrap_coroutine(Session.delete)


class SyncClient(_SyncProxy[Client]):
    """`Client` without `await`. An instance is thread-safe, and may be created before a fork."""

    def __init__(
        self, url: str | None = None, *, prefix: str | None = None, ceilings: Ceilings | None = None
    ) -> None:
        create_client = functools.partial(Client, url, prefix=prefix, ceilings=ceilings)
        super().__init__(_ClientThread(create_client), lambda client: client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._thread.close()

    fold = _wrap_job_coroutine(Client.fold)
    refine = _wrap_job_coroutine(Client.refine)
    agent = _wrap_job_coroutine(Client.agent)
    validate = _wrap_coroutine(Client.validate)
    submit = _wrap_job_coroutine(Client.submit)
    resubmit = _wrap_job_coroutine(Client.resubmit)
    edit_docx = _wrap_coroutine(Client.edit_docx)
    jobs = _wrap_coroutine(Client.jobs)
    status = _wrap_coroutine(Client.status)
    pipelines = _wrap_coroutine(Client.pipelines)

    def submit_many(self, requests: Iterable[Mapping[str, Any]]) -> list[SyncJob]:
        # A lazy iterable, such as a Django query set, must be read in the caller's thread.
        jobs = self._thread.run_coroutine(self._target.submit_many(list(requests)))
        return [SyncJob(self._thread, job.id) for job in jobs]

    def cancel_many(self, job_ids: Iterable[str]) -> int:
        return self._thread.run_coroutine(self._target.cancel_many(list(job_ids)))

    def retry_many(self, job_ids: Iterable[str], /, **overrides: object) -> int:
        return self._thread.run_coroutine(self._target.retry_many(list(job_ids), **overrides))

    def job(self, job_id: str) -> SyncJob:
        return SyncJob(self._thread, self._target.job(job_id).id)

    def session(
        self, session_id: str, *, app: str | None = None, state: Mapping[str, Any] | None = None
    ) -> SyncSession:
        return SyncSession(
            self._thread, lambda client: client.session(session_id, app=app, state=state)
        )

    def group(self, name: str) -> SyncGroup:
        return SyncGroup(self._thread, self._target.group(name).id)
