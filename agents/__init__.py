"""Hosted AutoGen assistants: runs, model providers and tools."""
