import argparse
import sys
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import OperationalError

from agents.actions.erase import Counts, erase, rehearse
from agents.erasure.leftovers import clear_leftovers
from agents.erasure.selection import Work
from approvals.actors import OPERATOR
from approvals.traces import vacuum_is_brief
from sayso.home import SET_ASIDE
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Erases the content of work that has ended. The audit log keeps who did what and when, and still verifies."

    def add_arguments(self, parser: CommandParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--older-than", type=_days, metavar="DAYS", help="All that ended at least so long ago.")
        which.add_argument("--reference", metavar="REF", help="The requests and runs with exactly this reference.")
        parser.add_argument("--dry-run", action="store_true", help="Count what would be erased, and change nothing.")
        parser.add_argument("--vacuum", action="store_true", help="Rewrite even a large SQLite file. Writers wait.")

    def handle(self, *args: Any, older_than: int | None, reference: str, dry_run: bool, **options: Any) -> None:
        work = Work.of_reference(reference) if older_than is None else Work.older_than(older_than)
        try:
            counts = rehearse(work) if dry_run else erase(work, actor=OPERATOR)
            self._report(work, counts, "Would erase" if dry_run else "Erased")
            problems = [] if dry_run else self._finish(options["vacuum"] or vacuum_is_brief())
        except OperationalError as error:
            problems = [f"The database failed: {str(error).strip().rstrip('.')}."]
        for folder in sorted(settings.SAYSO_HOME.glob(f"{SET_ASIDE}*")):
            self.stdout.write(f"Not erased: {folder}, which a restore set aside. Delete it yourself.")
        if problems:
            sys.exit(f"sayso: The erasure is not finished. {' '.join(problems)} Run this again.")

    def _report(self, work: Work, counts: Counts, verb: str) -> None:
        if counts == Counts():
            self.stdout.write("There is nothing to erase.")
        else:
            self.stdout.write(
                f"{verb} {_some(counts.requests, 'request')}, {_some(counts.runs, 'run')}, "
                f"{_some(counts.episodes, 'episode')} and the details of {_some(counts.entries, 'entry', 'entries')}."
            )
        still_open, recent = work.left_alone()
        if still_open:
            self.stdout.write(f"Left alone, as still open: {_some(still_open, 'request or run', 'requests or runs')}.")
        if recent:
            least = _some(settings.SAYSO_MINIMUM_AGE_DAYS, "day")
            why = (
                f"under the minimum age of {least} (SAYSO_MINIMUM_AGE_DAYS)"
                if work.reference
                else "having ended too recently"
            )
            self.stdout.write(f"Left alone, as {why}: {_some(recent, 'request or run', 'requests or runs')}.")

    def _finish(self, with_vacuum: bool) -> list[str]:
        if not with_vacuum:
            self.stdout.write(
                "The database file is large, so it is not rewritten, and its unused bytes may hold fragments. "
                "Run this again with --vacuum while the server is stopped."
            )
        return clear_leftovers(with_vacuum=with_vacuum)


def _some(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _days(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError("it must be a whole number of days, such as 90")
    return int(text)
