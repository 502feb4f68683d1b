"""`python -m redraft`, which is equivalent to the `redraft` command."""

import sys

lazy from redraft.cli import main

if not sys.flags.safe_path:
    # `python -m` puts the working directory first, where its files would shadow our dependencies.
    del sys.path[0]
main()
