"""Updates of the agents, asked for in the Manager."""
