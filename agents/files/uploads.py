"""The files that a run starts with."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import Any

from django.core.files import File

from agents.files.folder import Folder, clean_path
from agents.models import Run
from agents.models.runs import StoredFile
from approvals import limits
from approvals.errors import InvalidInput, TooLarge

Uploads = Sequence["File[Any]"]


@contextmanager
def stored(uploads: Uploads, folder: Folder) -> Iterator[list[StoredFile]]:
    """They are on the disk before their run is, and are taken away again if no run comes of them."""
    if not uploads:
        yield []
        return
    try:
        yield [
            StoredFile(path=name, size=upload.size, sha256=folder.write(name, upload.chunks(limits.MIB)))
            for name, upload in _by_name(uploads).items()
        ]
    finally:
        if not Run.objects.filter(pk=folder.tree).exists():
            shutil.rmtree(folder.home, ignore_errors=True)


def _by_name(uploads: Uploads) -> dict[str, "File[Any]"]:
    if len(uploads) > limits.UPLOADED_FILES:
        raise TooLarge(f"files: a run can start with {limits.UPLOADED_FILES} files, and there are {len(uploads)}.")
    if sum(upload.size for upload in uploads) > limits.UPLOAD_BYTES:
        raise TooLarge(f"files: together they are over the limit of {limits.UPLOAD_BYTES:,} bytes.")
    named: dict[str, File[Any]] = {}
    for upload in uploads:
        name = clean_path(PureWindowsPath(upload.name or "").name)
        if name.casefold() in map(str.casefold, named):
            raise InvalidInput(f"files: two are named {name!r}.")
        named[name] = upload
    return named
