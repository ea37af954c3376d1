"""What an operator sees of a running Manager: logs, metrics and signs of life."""
