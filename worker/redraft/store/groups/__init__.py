"""Groups of jobs: their members, counts, caps and export."""
