"""What pages and REST views have in common."""
