from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_STEP = 500  # a bar takes longer to move than an entry takes to be read


@contextmanager
def counting(what: str, total: int | None, *, is_shown: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each item. The bar is on standard error, if that is a terminal."""
    console, done = Console(stderr=True), 0
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    is_off = not (is_shown and console.is_terminal)
    with Progress(*columns, console=console, disable=is_off, redirect_stdout=False) as progress:
        bar = progress.add_task(what, total=total)

        def count() -> None:
            nonlocal done
            if (done := done + 1) % _STEP == 0:
                progress.update(bar, completed=done)

        yield count
        progress.update(bar, completed=done, total=done)
