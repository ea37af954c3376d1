"""The runtime of a Manager that is many processes, on PostgreSQL, Redis and Celery."""
