"""Direct SQL access to the cache file of a private run."""

import sqlite3
from contextlib import closing


def query_cache(parent_directory, statement):
    """Run and commit `statement` on the cache in `parent_directory`/cache, and return its rows."""
    path = parent_directory / "cache/replies.sqlite3"
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()
