from typing import Any

from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from agents import admin as hosted
from agents.mcp.admin import McpServerAdmin
from agents.models import Assistant, McpServer, Model, Provider
from approvals.admin import notifications, people, records, rules
from approvals.errors import Forbidden
from approvals.models import (
    AuditEntry,
    Decision,
    Delivery,
    Destination,
    Group,
    OidcGroup,
    Request,
    Rule,
    Token,
    Tool,
    User,
    Webhook,
)
from approvals.views.errors import refusal_page


class Site(admin.AdminSite):
    """Signing in and out happens on Sayso's own pages, where it is throttled and recorded."""

    site_header = site_title = "Sayso admin"
    index_title = "Set-up and records"

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
        if request.user.is_staff:
            return redirect("admin:index")
        return refusal_page(request, Forbidden("This needs the admin role."))

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account_logout", preserve_request=True)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("account_change_password")


site = Site()
site.disable_action("delete_selected")
site.register(User, people.UserAdmin)
site.register(Group, people.GroupAdmin)
site.register(OidcGroup, people.OidcGroupAdmin)
site.register(Token, people.TokenAdmin)
site.register(Rule, rules.RuleAdmin)
site.register(Destination, notifications.DestinationAdmin)
site.register(Webhook, notifications.WebhookAdmin)
site.register(Delivery, notifications.DeliveryAdmin)
site.register(Tool, hosted.ToolAdmin)
site.register(McpServer, McpServerAdmin)
site.register(Provider, hosted.ProviderAdmin)
site.register(Model, hosted.ModelAdmin)
site.register(Assistant, hosted.AssistantAdmin)
site.register(Request, records.RequestAdmin)
site.register(Decision, records.DecisionAdmin)
site.register(AuditEntry, records.AuditEntryAdmin)
