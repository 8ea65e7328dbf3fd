"""Every action that the audit log can hold. A released name never changes."""

from enum import StrEnum


class Action(StrEnum):
    PROPOSED = "request.proposed"
    EDITED = "request.edited"
    APPROVED = "request.approved"
    REJECTED = "request.rejected"
    ANSWERED = "request.answered"
    REVEALED = "request.revealed"
    MESSAGE_ARRIVED = "request.message_arrived"
    REOPENED = "request.reopened"
    EXPIRED = "request.expired"
    CANCELLED = "request.cancelled"
    CLAIMED = "request.claimed"
    ATTEMPT_IN_DOUBT = "request.attempt_in_doubt"
    SUCCEEDED = "request.succeeded"
    FAILED = "request.failed"
    UNKNOWN = "request.unknown"
    RESOLVED = "request.resolved"
    LATE_RESULT = "request.late_result"
    CONFLICTING_RESULT = "request.conflicting_result"

    RUN_STARTED = "run.started"
    RUN_MESSAGE = "run.message"
    RUN_STEPPED = "run.stepped"
    RUN_COMPLETED = "run.completed"
    RUN_FAILED = "run.failed"
    RUN_CANCELLED = "run.cancelled"

    CREATED = "config.created"
    CHANGED = "config.changed"

    SIGNED_IN = "user.signed_in"
    SIGNED_OUT = "user.signed_out"
    PASSWORD_SET = "user.password_set"
    TOKEN_ISSUED = "user.token_issued"
    LINK_ISSUED = "user.link_issued"
    LINK_USED = "user.link_used"

    CHECKPOINT = "audit.checkpoint"
    KEY_ADOPTED = "audit.key_adopted"
    EXPORTED = "audit.exported"
    ERASED = "audit.erased"
    TRAILER = "audit.trailer"
