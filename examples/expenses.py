"""Records in your own SQLite database, and a dashboard over them as the app's state.

Try it with `redraft chat --app examples.expenses:app`. EXPENSES_DB names the database file.
"""

import os
import sqlite3
from contextlib import closing
from typing import Literal

from pydantic import BaseModel

from redraft import App, Context

Column = Literal["category", "payer"]


class Dashboard(BaseModel):
    group_by: Column = "category"
    totals: dict[str, float] = {}


app = App(
    "expenses",
    Dashboard,
    role="You keep a team's expenses, and the dashboard that sums them.",
    info="Amounts are in euros. Find an expense's id before you remove it.",
)


def run_query(sql: str, *values: object) -> list[tuple]:
    """Execute `sql` in a separate transaction, and return the rows."""
    path = os.environ.get("EXPENSES_DB", "expenses.db")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS expenses (id INTEGER PRIMARY KEY AUTOINCREMENT,"
            " call_key TEXT UNIQUE, category TEXT, payer TEXT, amount REAL)"
        )
        return database.execute(sql, values).fetchall()


def refresh_totals(dashboard: Dashboard) -> dict[str, float]:
    # `group_by` is one of the Column literals, so it is safe in SQL.
    dashboard.totals = dict(
        run_query(f"SELECT {dashboard.group_by}, SUM(amount) FROM expenses GROUP BY 1")
    )
    return dashboard.totals


@app.action
def add_expense(dashboard: Dashboard, context: Context, category: str, payer: str, amount: float):
    """Record an expense."""
    # After a crash this call may run again with the same `context.key`, which is a unique column.
    run_query(
        "INSERT OR IGNORE INTO expenses VALUES (NULL, ?, ?, ?, ?)",
        context.key,
        category,
        payer,
        amount,
    )
    return refresh_totals(dashboard)


@app.action
def find_expenses(dashboard: Dashboard, word: str):
    """List the id, category, payer and amount of the expenses with a category or payer."""
    return run_query(
        "SELECT id, category, payer, amount FROM expenses WHERE ? IN (category, payer)", word
    )


def describe_removal(dashboard: Dashboard, id: int) -> str:
    """Return the question that the user must confirm before `remove_expense` runs."""
    for category, amount in run_query("SELECT category, amount FROM expenses WHERE id = ?", id):
        return f"Remove {amount:g} euros for {category}?"
    raise LookupError(f"there is no expense {id}")


@app.action(confirm=describe_removal)
def remove_expense(dashboard: Dashboard, id: int):
    """Remove an expense for good."""
    run_query("DELETE FROM expenses WHERE id = ?", id)
    return refresh_totals(dashboard)


@app.action
def group_dashboard(dashboard: Dashboard, by: Column):
    """Choose what the dashboard sums by."""
    dashboard.group_by = by
    return refresh_totals(dashboard)
