"""Users, organizations, roles and API tokens."""
