"""Conversations, the turn loop and the model connection."""
