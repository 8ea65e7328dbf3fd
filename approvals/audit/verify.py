"""Checks a chain, entry by entry, and names the first one that is wrong."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from approvals import limits
from approvals.audit import format as chain_format
from approvals.audit.format import Line
from approvals.audit.signing import is_signed_by, key_id
from approvals.audit.vocabulary import Action
from approvals.canonical import unique_keys
from approvals.encodings import open_text
from approvals.errors import Refusal

_SIGNED = (Action.CHECKPOINT, Action.TRAILER)
_LONGEST_LINE = 64 * limits.MIB


class BrokenChain(Exception):
    """The message names the first bad entry or line."""


@dataclass(frozen=True)
class Verified:
    log: str
    entries: int
    checkpoints: int
    erased: int


def verify(lines: Iterable[Line], *, keys: Sequence[str], kept: Iterable[Line] = ()) -> Verified:
    """`keys` are the public keys to trust, and `kept` are checkpoints that were stored elsewhere."""
    trusted = {key_id(key): key for key in keys}
    expected_hashes = dict(_kept_hash(line, trusted) for line in kept)
    unexplained: set[int] = set()  # entries without details that no erasure has named yet
    last: Line = {"seq": 0, "hash": chain_format.GENESIS, "action": None}
    checkpoints = erased = 0
    for line in lines:
        seq = last["seq"] + 1
        try:
            _check_link(line, last)
            _check_content(line, trusted)
            if expected_hashes.pop(seq, line["hash"]) != line["hash"]:
                raise BrokenChain("it differs from the checkpoint that was kept, so the log was rewritten")
            if line["action"] == Action.ERASED:
                unexplained = {s for s in unexplained if not any(a <= s <= b for a, b in line["details"]["entries"])}
        except BrokenChain as error:
            raise BrokenChain(f"Entry {seq}: {error}.") from None
        except (KeyError, TypeError, ValueError):
            raise BrokenChain(f"Entry {seq}: one of its values is damaged.") from None
        if line["details"] is None:
            unexplained.add(seq)
            erased += 1
        checkpoints += line["action"] == Action.CHECKPOINT
        last = line
    if unexplained:
        raise BrokenChain(f"Entry {min(unexplained)}: its details are missing, and no erasure names it.")
    if last["action"] != Action.TRAILER:
        raise BrokenChain(f"Entry {last['seq'] + 1}: the file ends here without its signed trailer, so it was cut.")
    if expected_hashes:
        raise BrokenChain(f"Entry {min(expected_hashes)}: a checkpoint was kept from here, but the log ends earlier.")
    return Verified(last["log"], last["seq"] - 1, checkpoints, erased)


def read_jsonl(path: Path) -> Iterator[Line]:
    with open_text(path) as file:
        number = 0
        try:
            while text := file.readline(_LONGEST_LINE):
                number += 1
                if text.strip():
                    yield _parse(text, f"Line {number} of {path.name}")
        except UnicodeError:
            raise BrokenChain(f"{path.name} is not valid {file.encoding} after line {number}.") from None


def _parse(text: str, place: str) -> Line:
    try:
        line: Any = json.loads(text, object_pairs_hook=unique_keys)
    except (ValueError, RecursionError, Refusal) as error:
        raise BrokenChain(f"{place} is not an audit entry: {error}") from None
    if not isinstance(line, dict) or line.keys() != set(chain_format.FIELDS):
        raise BrokenChain(f"{place} is not an audit entry: it must have exactly {', '.join(chain_format.FIELDS)}.")
    return line


def _kept_hash(line: Line, trusted: dict[str, str]) -> tuple[int, str]:
    try:
        if line["action"] != Action.CHECKPOINT:
            raise BrokenChain("it is not a checkpoint")
        _check_content(line, trusted)
    except (BrokenChain, KeyError, TypeError, ValueError) as error:
        raise BrokenChain(f"The kept checkpoint {line['seq']} can't be trusted: {error}.") from None
    return line["seq"], line["hash"]


def _check_link(line: Line, last: Line) -> None:
    if last["action"] == Action.TRAILER:
        raise BrokenChain("it comes after the trailer")
    if line["seq"] != last["seq"] + 1:
        raise BrokenChain(f"it is missing or out of order: entry {line['seq']} stands in its place")
    if line["log"] != last.get("log", line["log"]):
        raise BrokenChain("it belongs to another log")
    if line["prev"] != last["hash"]:
        raise BrokenChain("it doesn't follow from the entry before it")


def _check_content(line: Line, trusted: dict[str, str]) -> None:
    if line["format"] != chain_format.VERSION:
        raise BrokenChain(f"its format, {line['format']}, is not one that this version of Sayso knows")
    if chain_format.entry_hash(line) != line["hash"]:
        raise BrokenChain("its hash doesn't match, so it was changed")
    details = line["details"]
    if details is None:
        if line["action"] in (*_SIGNED, Action.ERASED) or line["salt"] is not None:
            raise BrokenChain("its details were removed")
        return
    if chain_format.salted_digest(line["salt"], chain_format.canonical_text(details)) != line["details_digest"]:
        raise BrokenChain("its details were changed")
    if "arguments_salt" in details:
        digest = chain_format.salted_digest(details["arguments_salt"], details["arguments_json"])
        if digest != line["arguments_digest"]:
            raise BrokenChain("its arguments don't match their digest")
    if line["action"] in _SIGNED:
        if details["key_id"] not in trusted:
            raise BrokenChain(f"it is signed by key {details['key_id']}; for another server's log, pass its --key")
        if not is_signed_by(trusted[details["key_id"]], line):
            raise BrokenChain("its signature is not valid")
