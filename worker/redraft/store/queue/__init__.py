"""The fair queue, and leases on its jobs. lib/fair_queue.lua explains its algorithm."""
