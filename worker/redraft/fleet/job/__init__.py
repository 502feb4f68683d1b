"""Runs one claimed job: prepares its request, hosts its editor or agent, and stores its result."""
