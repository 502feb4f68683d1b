"""The articles, in SQLite. Each row stores the id of the only job that may update the row."""

import sqlite3
from typing import Literal
from uuid import uuid4

from pydantic import BaseModel

SCHEMA = """
CREATE TABLE IF NOT EXISTS articles (
    customer TEXT, sku TEXT, text TEXT, job_id TEXT UNIQUE, status TEXT, notes TEXT,
    PRIMARY KEY (customer, sku)
)"""


class Article(BaseModel):
    text: str
    job_id: str
    status: Literal["editing", "done", "failed", "cancelled"] = "editing"
    notes: str = ""  # The passages to review, or why the job failed.


class ArticleStore:
    def __init__(self, path: str) -> None:
        # Every change is one statement, so no explicit transaction is needed.
        self.database = sqlite3.connect(path, isolation_level=None)
        self.database.row_factory = sqlite3.Row
        self.database.execute(SCHEMA)

    def close(self) -> None:
        self.database.close()

    def get_article(self, customer_id: str, sku: str) -> Article | None:
        row = self.database.execute(
            "SELECT * FROM articles WHERE customer = ? AND sku = ?", (customer_id, sku)
        ).fetchone()
        return Article(**row) if row else None

    def save_article(self, customer_id: str, sku: str, text: str) -> Article:
        """Store an author's text under a new job id, so that earlier jobs' results are ignored."""
        article = Article(text=text, job_id=uuid4().hex)
        self.database.execute(
            "REPLACE INTO articles VALUES (:customer, :sku, :text, :job_id, :status, :notes)",
            {"customer": customer_id, "sku": sku, **article.model_dump()},
        )
        return article

    def record_result(self, job_id: str, status: str, text: str | None, notes: str) -> None:
        """Store the outcome of the job. If `text` is None, the author's text is kept.

        No row matches if the article was saved again (it has another job id) or is already done, so
        a late or repeated message has no effect. An operator's retry can update a failed article.
        """
        self.database.execute(
            "UPDATE articles SET status = ?, text = coalesce(?, text), notes = ?"
            " WHERE job_id = ? AND status != 'done'",
            (status, text, notes, job_id),
        )
