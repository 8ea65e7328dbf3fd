"""The only package that imports AutoGen."""
