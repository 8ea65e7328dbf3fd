from approvals.models.audit import AuditEntry, AuditHead
from approvals.models.heartbeats import Heartbeat
from approvals.models.outbox import Delivery, Destination, OutboxCursor, Webhook
from approvals.models.people import Clearance, Group, OidcGroup, Role, Scope, SignInLink, Token, User
from approvals.models.policy import Risk, Rule, RuleVersion, Stop, Then, Tool
from approvals.models.requests import (
    DECIDED,
    OPEN,
    Charge,
    Decision,
    Executor,
    Kind,
    OpenCount,
    Request,
    Reservation,
    Revision,
    Status,
)

__all__ = [
    "DECIDED",
    "OPEN",
    "AuditEntry",
    "AuditHead",
    "Charge",
    "Clearance",
    "Decision",
    "Delivery",
    "Destination",
    "Executor",
    "Group",
    "Heartbeat",
    "Kind",
    "OidcGroup",
    "OpenCount",
    "OutboxCursor",
    "Request",
    "Reservation",
    "Revision",
    "Risk",
    "Role",
    "Rule",
    "RuleVersion",
    "Scope",
    "SignInLink",
    "Status",
    "Stop",
    "Then",
    "Token",
    "Tool",
    "User",
    "Webhook",
]
