"""A job's stored state, from its admission to its deletion."""
