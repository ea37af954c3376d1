"""Pages about people and their organizations."""
