from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from approvals.actors import OPERATOR
from approvals.errors import InvalidInput, Refusal
from sayso.config.apply import apply_configuration
from sayso.config.files import read_configuration
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Creates or updates what a YAML or JSON file names, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            outcomes = apply_configuration(read_configuration(file), actor=OPERATOR)
        except Refusal as refusal:
            raise InvalidInput(f"{file}: {refusal.detail} Nothing was changed.") from None
        changed = [f"{saved} {name}" for name, saved in outcomes if saved != "unchanged"]
        self.stdout.write("\n".join([*changed, f"{len(changed)} changed, {len(outcomes) - len(changed)} unchanged."]))
