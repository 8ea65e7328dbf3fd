"""Lookups that an admin declares for a tool, so that reviewers and rules needn't take an agent's word."""
