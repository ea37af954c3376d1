"""Append-only events, chained by hash for each organization."""
