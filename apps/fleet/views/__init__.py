"""Pages about fleet runs."""
