"""Agent jobs: a bounded loop in which a model calls an app's named actions."""
