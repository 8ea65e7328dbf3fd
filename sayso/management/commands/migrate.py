from typing import Any

from django.conf import settings
from django.db.migrations.autodetector import MigrationAutodetector

from sayso.home import require_whole
from sayso.management.base import SaysoCommand
from sayso.management.serving import first_user_lines
from sayso.schema import migrate


class Command(SaysoCommand):
    help = "Makes the database ready for this version. A cluster needs it once, before its processes start."
    autodetector = MigrationAutodetector  # Django checks that whatever is named `migrate` has this

    def prepare(self) -> None:
        require_whole(settings.SAYSO_HOME)
        self._applied = migrate()

    def handle(self, *args: Any, **options: Any) -> None:
        lines = [f"The database is ready. Migrations applied: {self._applied}"]
        self.stdout.write("\n".join(lines if settings.SAYSO_DEMO else [*lines, *first_user_lines()]))
