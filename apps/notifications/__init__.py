"""Telling people by email and signed webhook, through an outbox."""
