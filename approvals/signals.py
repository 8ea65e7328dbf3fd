"""How the gate tells the layers above it what happened, without importing them."""

from django.dispatch import Signal

# Sent inside the action's transaction, with `request`. A receiver's writes commit with it.
status_changed = Signal()
