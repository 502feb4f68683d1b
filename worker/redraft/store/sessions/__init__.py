"""Agent sessions: the state and history that persist from one turn to the next."""
