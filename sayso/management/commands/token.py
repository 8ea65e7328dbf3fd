from typing import Any

from django.core.management import CommandParser

from approvals.actions.credentials import issue_token
from approvals.actors import OPERATOR
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Prints a new API token. Only its digest is stored, so it can't be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        self.stdout.write(issue_token(username, actor=OPERATOR))
