"""Secrets that are generated once, into the data folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def read_or_create(path: Path, generate: Callable[[], bytes]) -> bytes:
    if not path.exists():
        with FileLock(path.parent / "keys.lock"):  # two processes may start on one empty folder
            if not path.exists():
                draft = path.with_suffix(".new")
                with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(generate())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
    return path.read_bytes()


def digest_of(secret: str) -> str:
    # Tokens and links have 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
