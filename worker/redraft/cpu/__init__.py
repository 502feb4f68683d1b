"""Fair, cancellable scheduling of CPU-bound work in a process that runs an event loop."""
