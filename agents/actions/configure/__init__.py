"""Saves what hosted assistants are made of."""
