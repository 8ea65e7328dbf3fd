"""Limits and defaults. docs/limits.md states them for users."""

from datetime import timedelta

MIB = 1024 * 1024

BODY_BYTES = 8 * MIB  # room for the largest arguments after JSON or form escaping
ARGUMENTS_BYTES = 2 * MIB
OUTPUT_CHARACTERS = MIB
SCHEMA_BYTES = 256 * 1024
SCHEMA_PARTS = 2000
METADATA_BYTES = 64 * 1024
JSON_DEPTH = 64
NUMBER_CHARACTERS = 100
TEXT_CHARACTERS = 10_000  # a summary or a comment
KEY_CHARACTERS = 255  # a reference, an idempotency key or an attempt
SCHEMA_CHECK_SECONDS = 5.0
PAGE_SIZE = 200
PAGE_BYTES = 16 * MIB
WAIT_SECONDS = 300

REQUEST_WAITS = timedelta(days=7)
LONGEST_REQUEST_WAIT = timedelta(days=366)
APPROVAL_STAYS_FRESH = timedelta(hours=24)
LEASE_SECONDS = 30
LONGEST_LEASE_SECONDS = 24 * 3600
ATTEMPTS = 3
RESERVATION_LASTS = timedelta(minutes=3)
BULK_DECISIONS = 100
SIGN_IN_LINK_LASTS = timedelta(minutes=15)
CHECKPOINT_INTERVAL = timedelta(hours=1)
