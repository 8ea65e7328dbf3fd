"""Requests, decisions and audit entries, which nobody can change here."""

from django.contrib import admin

from approvals.admin.base import ReadOnlyAdmin
from approvals.arguments.secrets import shown_json, without_secrets
from approvals.models import Decision, Request
from approvals.text import with_markers


class RequestAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "status", "requester", "assistant", "decided_by", "created_at"]
    list_filter = ["status", "kind"]
    list_select_related = ["requester"]
    search_fields = ["tool", "reference"]
    ordering = ["-created_seq"]
    fields = [
        *("id", "kind", "status", "tool", "tool_version", "risk", "arguments", "summary", "reference"),
        *("requester", "assistant", "run", "decided_by", "comment", "answer", "result", "resolved_by", "resolution"),
        *("created_at", "expires_at", "ended_at"),
    ]
    view_on_site = False

    @admin.display
    def arguments(self, request: Request) -> str:
        return with_markers(shown_json(request))

    @admin.display
    def result(self, request: Request) -> str:
        return with_markers(without_secrets(request, request.output))


class DecisionAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "request", "choice", "actor", "comment"]
    list_filter = ["choice"]
    list_select_related = ["revision__request"]
    search_fields = ["actor"]
    fields = ["request", "revision", "choice", "actor", "comment", "created_at"]

    @admin.display
    def request(self, decision: Decision) -> Request:
        return decision.revision.request


class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["seq", "at", "actor", "via", "action", "subject", "request"]
    list_filter = ["actor_kind", "action"]
    search_fields = ["actor", "subject"]
    ordering = ["-seq"]
    other_lookups = ("subject", "action__startswith")  # for an object's history
