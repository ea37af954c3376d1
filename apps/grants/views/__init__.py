"""Pages about what may run."""
