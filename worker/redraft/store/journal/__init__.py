"""The journal: what a running job writes, and what it reads back when it resumes."""
