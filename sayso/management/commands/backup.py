import os
from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from sayso.backups.take import take_backup
from sayso.home import SetupError
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Copies the database, the runs' files and the keys into one file, also while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "path", nargs="?", default=".", metavar="FILE", help="Or a folder for it. Default: this one."
        )

    def handle(self, *args: Any, path: str, **options: Any) -> None:
        target = Path(path)
        if path.endswith(("/", os.sep)) and not target.is_dir():  # it may be a share that isn't mounted
            raise SetupError(f"No backup was taken: there is no folder {target}.")
        target = target / f"sayso-{timezone.now():%Y%m%d-%H%M%S}.zip" if target.is_dir() else target
        if target.exists():
            raise SetupError(f"{target} exists already. Choose another name.")
        try:
            take_backup(target)
        except OSError as error:
            raise SetupError(f"No backup was taken: {error.strerror} ({error.filename or target}).") from None
        self.stdout.write(str(target))
