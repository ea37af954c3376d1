"""The pages of the overview, usage and retention."""
