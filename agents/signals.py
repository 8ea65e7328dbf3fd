from django.dispatch import Signal

# Sent inside the action that ends a run or a sub-task, with `run`. A receiver's writes commit with it.
run_ended = Signal()
