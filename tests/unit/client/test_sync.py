"""The sync client mirrors the async one."""

from redraft import Client, Group, Job, Session, SyncClient
from redraft.client.sync import SyncGroup, SyncJob, SyncSession


def list_public_methods(client_class):
    return {name for name in dir(client_class) if not name.startswith("_")} - {"id"}


def test_sync_classes_have_the_same_methods_as_async_classes():
    assert list_public_methods(Client) == list_public_methods(SyncClient)
    assert list_public_methods(Job) == list_public_methods(SyncJob)
    assert list_public_methods(Group) == list_public_methods(SyncGroup)
    assert list_public_methods(Session) == list_public_methods(SyncSession)
