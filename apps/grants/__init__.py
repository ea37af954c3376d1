"""What may run: the organization's policy and its command templates."""
