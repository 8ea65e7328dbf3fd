"""Sayso beside Temporal and DBOS, on the same work."""
