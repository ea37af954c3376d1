"""What may run: the organization's policy, its command templates, permission requests and grants."""
