"""What an admin oversees across the other apps: the overview, usage and retention."""
