"""Providers, models, tools and assistants in the admin panel."""
