"""Signing in. allauth does the work, and these hooks put it on the record."""
