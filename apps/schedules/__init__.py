"""Tasks: what is scheduled, when, and within which ceiling."""
