from approvals.models.audit import AuditEntry, AuditHead
from approvals.models.people import Group, Role, SignInLink, Token, User
from approvals.models.policy import Risk, Rule, Then, Tool
from approvals.models.requests import DECIDED, OPEN, Decision, Executor, Kind, Request, Reservation, Revision, Status

__all__ = [
    "DECIDED",
    "OPEN",
    "AuditEntry",
    "AuditHead",
    "Decision",
    "Executor",
    "Group",
    "Kind",
    "Request",
    "Reservation",
    "Revision",
    "Risk",
    "Role",
    "Rule",
    "SignInLink",
    "Status",
    "Then",
    "Token",
    "Tool",
    "User",
]
