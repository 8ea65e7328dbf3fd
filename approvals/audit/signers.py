"""Follows a log's keys: which one may sign here, and whether a key that the verifier was given stands behind it."""

import re
from collections.abc import Sequence

from approvals.audit.entries import BadEntry, BrokenChain, shown
from approvals.audit.format import Line
from approvals.audit.signing import is_signed_by, key_id


class Signers:
    """Keys that rotations join are one lineage, which is trusted once a given key has signed in it.

    That key's signature covers all before it, and each rotation carries the trust on. An adoption starts a new lineage.
    """

    def __init__(self, given: Sequence[str]) -> None:
        self._given = {key_id(key): key for key in given}
        self._silent = set(self._given)
        self._current: str | None = None
        self._retired: dict[str, int] = {}
        self._is_trusted = False
        self._last_signed: tuple[int, str] | None = None

    def check_signature(self, line: Line) -> None:
        signer = line["details"]["key_id"]
        if signer in self._retired:
            raise BadEntry(f"it is signed by key {signer}, which was retired at entry {self._retired[signer]}")
        key = self._current or self._given.get(signer)
        if key is None or key_id(key) != signer:
            raise BadEntry(f"it is signed by key {shown(signer)}, which is not the log's key here")
        if not is_signed_by(key, line):
            raise BadEntry("its signature is not valid")
        self._current, self._last_signed = key, (line["seq"], signer)
        self._is_trusted |= signer in self._given
        self._silent.discard(signer)

    def rotate(self, line: Line) -> None:
        self.check_signature(line)
        self._change(line)

    def adopt(self, line: Line) -> None:
        self._end_lineage()
        self._change(line)

    def finish(self) -> None:
        self._end_lineage()
        # Or whoever stole an old key could drop the rotation, and pass with those who give both keys.
        if self._silent:
            raise BrokenChain(
                f"The key {self._given[min(self._silent)]} signed nothing in this log. Either it is the wrong key, "
                "or the export is older than the key, or the log was rewritten without it."
            )

    def _change(self, line: Line) -> None:
        key = line["details"]["public_key"]
        if not re.fullmatch("[0-9a-f]{64}", key):
            raise BadEntry("its public key is not 64 hex digits")
        if self._current:
            self._retired[key_id(self._current)] = line["seq"]
        if (name := key_id(key)) in self._retired:
            raise BadEntry(f"it brings back key {name}, which was retired at entry {self._retired[name]}")
        self._current = key

    def _end_lineage(self) -> None:
        if self._last_signed and not self._is_trusted:
            seq, signer = self._last_signed
            raise BrokenChain(
                f"Entry {seq}: it is signed by key {signer}, which no given key vouches for. If this is another "
                "server's log, or from before a change of key, pass its --key. Otherwise the log was rewritten."
            )
        self._is_trusted, self._last_signed = False, None
