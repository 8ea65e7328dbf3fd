"""Runs goals as trials, over several strategies and models."""
