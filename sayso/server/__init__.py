"""Daphne, Celery and the sweep in one process."""
