import argparse
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from approvals.actions.checkpoint import checkpoint, latest_checkpoint_file
from approvals.actors import OPERATOR
from approvals.audit.export import as_jsonl, full_log
from approvals.audit.signing import public_key
from approvals.audit.verify import BrokenChain, read_jsonl, verify
from sayso.home import SetupError
from sayso.management import exporting
from sayso.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Exports and verifies the audit log."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        exporting.add_arguments(actions.add_parser("export", help="Stream the log, or a part of it."))
        check = actions.add_parser("verify", help="Check the live log or an export. Exits 1 at the first bad entry.")
        check.add_argument("file", type=Path, nargs="?")
        check.add_argument("--key", type=_key, action="append", help="A public key to trust.")
        check.add_argument("--checkpoints", type=Path, help="A file of checkpoints that were kept elsewhere.")
        actions.add_parser("checkpoint", help="Sign the log as it stands, and print the line to keep elsewhere.")
        actions.add_parser("key", help="Print the public key that verifies this server's signatures.")
        actions.add_parser("adopt", help="After losing a data folder: sign with this one's key from now on.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            if action == "export":
                exporting.export(options)
            elif action == "verify":
                self._verify(options["file"], options["key"], options["checkpoints"])
            elif action == "checkpoint":
                self.stdout.write(as_jsonl(checkpoint(actor=OPERATOR)))
            else:
                self.stdout.write(public_key())
        except BrokenChain as error:
            sys.exit(f"sayso: The log does not verify. {error}")
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SetupError(f"Can't use {error.filename or 'the file'}: {error.strerror}.") from None

    def _verify(self, file: Path | None, keys: list[str] | None, checkpoints: Path | None) -> None:
        own = None if file or not latest_checkpoint_file().exists() else latest_checkpoint_file()
        kept = [line for path in (own, checkpoints) if path for line in read_jsonl(path)]
        trusted = (keys or [public_key()]) if file else [*(keys or []), public_key()]
        found = verify(read_jsonl(file) if file else full_log(), keys=trusted, kept=kept)
        self.stdout.write(
            f"Log {found.log} verifies: {found.entries:,} entries, of which {found.checkpoints:,} are checkpoints "
            f"and {found.erased:,} have had their details erased."
        )


def _key(text: str) -> str:
    try:
        if len(bytes.fromhex(text)) == 32:
            return text.strip().lower()
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("it must be the 64 hex digits that `sayso audit key` prints")
