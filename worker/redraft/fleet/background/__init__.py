"""A worker's background services, including the leader's fleet-wide maintenance."""
