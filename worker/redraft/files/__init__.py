"""Plans the jobs for a file, and builds the edited file from their results.

A file is edited whole or by selected entries (`plan.py`), by its changes since an earlier version
(`changes_plan.py`), or against an earlier output (`incremental/`). This layer uses no terminal,
git, HTTP or Redis.

An entry is a separately editable text of a file, such as a paragraph, a JSON string or a CSV cell.
A part is the text of one job, which contains a subset of the entries.

redraft-client ships this package without `editing/` and without the text formats' parsers, so the
modules that `sources/word.py` imports may import these packages only lazily.
"""
