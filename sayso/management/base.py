"""What Sayso's commands share."""

import sys
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from approvals.actions.checkpoint import adopt_key
from approvals.actions.people import active_user
from approvals.actors import OPERATOR
from approvals.errors import InvalidInput, Refusal
from approvals.models import User
from sayso.home import SetupError, require_whole

_DJANGO_OPTIONS = "--version --verbosity --settings --pythonpath --traceback --no-color --force-color --skip-checks"


class SaysoCommand(BaseCommand):
    """Works on an empty data folder, and ends with one line when it is refused."""

    requires_system_checks = []
    suppressed_base_arguments = set(_DJANGO_OPTIONS.split())

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand.replace("_", "-"), **options)
        parser.add_argument("--demo", action="store_true", help="Use the demo and its data, which are kept apart.")
        return parser

    def execute(self, *args: Any, **options: Any) -> None:
        try:
            self.prepare()
            # A second data folder would sign with another key, and its server would end the first one's leases.
            if not adopt_key(actor=OPERATOR, replacing=options.get("action") == "adopt"):
                raise SetupError(
                    f"This database belongs to another data folder than {settings.SAYSO_HOME}. Set SAYSO_HOME to "
                    "that one. If it is lost for good, run `sayso audit adopt`."
                )
            super().execute(*args, **options)
        except Refusal as refusal:
            sys.exit(f"sayso: {refusal.detail}")

    def prepare(self) -> None:
        require_whole(settings.SAYSO_HOME)
        migrate()


def migrate() -> None:
    with FileLock(settings.SAYSO_HOME / "migrate.lock"):
        try:
            _connect()
            executor = MigrationExecutor(connection)
        except DatabaseError as error:
            cause = " ".join(str(error).split()).rstrip(".?") + "."
            is_a_file = connection.vendor == "sqlite"
            mending = "Check SAYSO_HOME." if is_a_file else "Start PostgreSQL, or correct SAYSO_DATABASE_URL."
            raise SetupError(f"Can't open the database: {cause} {mending}") from None
        loader = executor.loader
        if any(
            app == "approvals" or app == "agents" for app, _ in loader.applied_migrations.keys() - loader.graph.nodes
        ):
            raise SetupError("A later version of Sayso wrote this database. Upgrade Sayso to open it.")
        if executor.migration_plan(loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _connect() -> None:
    if connection.vendor == "postgresql":
        # Not through the pool, which would keep trying and then report only that it had timed out.
        with connection.wrap_database_errors:
            connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined]


def chosen_requester(username: str | None) -> User:
    if username:
        return active_user(username)
    requesters = list(User.objects.filter(is_requester=True, is_active=True).order_by("username")[:10])
    if len(requesters) != 1:
        names = ", ".join(map(str, requesters)) or "there is none yet"
        raise InvalidInput(f"Name the requester with --as USERNAME ({names}).")
    return requesters[0]
