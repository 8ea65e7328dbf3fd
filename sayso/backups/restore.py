"""Brings a backup back. Until its recovery has begun, a mark in the data folder keeps every other command off it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from agents.files.folder import sync_folder
from approvals.actions.checkpoint import checkpoint, latest_checkpoint_file
from approvals.actions.recover import begin_recovery
from approvals.actors import OPERATOR
from approvals.faults import fault_point
from approvals.models import AuditEntry, AuditHead
from sayso.backups import databases
from sayso.backups.archive import Manifest, unpack
from sayso.backups.take import KEYS, RUNS
from sayso.home import RESTORING, SetupError
from sayso.management.base import migrate


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    in_doubt: int
    set_aside: Path | None


def restore(backup: Path, *, may_overwrite: bool) -> Restored:
    home, replaced = Path(settings.SAYSO_HOME), _present_log()
    has_data = replaced is not None or (home / RUNS).exists()
    if has_data and not may_overwrite:
        raise SetupError(f"There is data in {home} or its database. To replace it, pass --overwrite.")
    with tempfile.TemporaryDirectory(dir=home, prefix=".restoring-") as folder:
        manifest = unpack(backup, staged := Path(folder))
        _check_fit(manifest, staged)
        aside = (
            Path(tempfile.mkdtemp(dir=home, prefix=f"replaced-{timezone.now():%Y%m%d-%H%M%S}-")) if has_data else None
        )
        if aside and connection.vendor == "postgresql":
            databases.snapshot(aside / databases.COPY["postgresql"])
        (home / RESTORING).touch()
        sync_folder(home)
        if connection.vendor == "postgresql":
            databases.load_postgresql(staged / databases.COPY["postgresql"])
        connection.close()
        for pattern in (*KEYS, RUNS, latest_checkpoint_file().name, *["sayso.db*"] * (connection.vendor == "sqlite")):
            for path in list(home.glob(pattern)):
                path.replace(aside / path.name) if aside else path.unlink()
        for path in list(staged.iterdir()):
            path.replace(home / path.name)
    sync_folder(home)
    fault_point("restore:files")
    migrate()
    in_doubt = begin_recovery({"taken_at": manifest.taken_at, "replaced": replaced}, actor=OPERATOR)
    checkpoint(actor=OPERATOR)
    (home / RESTORING).unlink()
    sync_folder(home)
    return Restored(manifest, in_doubt, aside)


def _present_log() -> dict[str, Any] | None:
    """Where the log ends that a restore would replace. None if there is nothing in it to lose."""
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return None
    try:
        if AuditEntry._meta.db_table not in connection.introspection.table_names():
            return None
        head = AuditHead.objects.get()
    except DatabaseError:  # damaged, which is why it is being restored
        return {}
    return {"log": head.log, "seq": head.seq, "hash": head.hash} if head.seq > 1 else None  # the first names its key


def _check_fit(manifest: Manifest, staged: Path) -> None:
    if manifest.engine != connection.vendor:
        raise SetupError(
            f"This backup is of {manifest.engine}, but Sayso is set up for {connection.vendor}. See SAYSO_DATABASE_URL."
        )
    own = {each for each in manifest.migrations if each[0] in ("approvals", "agents")}
    if own - MigrationLoader(None).graph.nodes.keys():
        raise SetupError("A later version of Sayso took this backup. Upgrade Sayso to restore it.")
    copy = staged / databases.COPY[manifest.engine]
    expected = {copy, staged / RUNS, *(path for pattern in KEYS for path in staged.glob(pattern))}
    if not copy.is_file() or set(staged.iterdir()) - expected:
        raise SetupError("The backup is damaged: it doesn't hold what a backup holds. Nothing was changed.")
    databases.check_loadable(copy)
