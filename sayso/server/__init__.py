"""The processes that stay up: Daphne, Celery and the sweep, together or apart."""
