"""Ed25519 signatures on checkpoints and trailers."""

import hashlib
from collections.abc import Mapping
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from django.conf import settings

from approvals.audit.format import header_of, signed_message
from approvals.errors import ServerFault
from approvals.keyfiles import read_or_create
from approvals.models import AuditEntry


def public_key() -> str:
    """This server's public key, in hex."""
    return _private_key().public_key().public_bytes_raw().hex()


def key_id(key: str) -> str:
    return hashlib.sha256(bytes.fromhex(key)).hexdigest()[:16]


def signature_details(entry: AuditEntry, log: str) -> dict[str, str]:
    signature = _private_key().sign(signed_message(header_of(entry, log)))
    return {"key_id": key_id(public_key()), "signature": signature.hex()}


def is_signed_by(key: str, line: Mapping[str, Any]) -> bool:
    try:
        signature = bytes.fromhex(line["details"]["signature"])
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, signed_message(line))
    except (InvalidSignature, KeyError, TypeError, ValueError):
        return False
    return True


def _private_key() -> Ed25519PrivateKey:
    path = settings.SAYSO_HOME / "audit-key.pem"
    try:
        key = serialization.load_pem_private_key(read_or_create(path, _generate), None)
    except (OSError, TypeError, ValueError):
        raise ServerFault(f"The signing key {path} can't be read. Restore it from a backup.") from None
    assert isinstance(key, Ed25519PrivateKey)
    return key


def _generate() -> bytes:
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return Ed25519PrivateKey.generate().private_bytes(pem, pkcs8, serialization.NoEncryption())
