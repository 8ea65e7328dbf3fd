"""The site: settings, URLs, ASGI, the Celery app, the one-process server and the `sayso` command."""
