"""Providers and their models."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from agents.actions.configure.providers import ModelSpec, ProviderSpec, save_model, save_provider
from agents.admin.fields import NamesField
from agents.models import Model
from agents.providers.checks import check_model
from approvals.admin.base import ActionAdmin, ActionForm


class ProviderForm(ActionForm):
    def submit(self, values: dict[str, Any]) -> None:
        kept = {key: getattr(self.instance, key) or None for key in ("base_url", "api_key_env", "api_key_file")}
        save_provider(ProviderSpec.read(kept | values), actor=self.actor)


class ProviderAdmin(ActionAdmin):
    form = ProviderForm
    fieldsets = [
        (None, {"fields": ["name", "base_url", "api_key_env", "api_key_file", "stream", "active"]}),
        ("Limits", {"fields": ["rate", "burst", "concurrency", "timeout", "idle_timeout"]}),
    ]
    list_display = ["name", "base_url", "rate", "burst", "concurrency", "active"]
    search_fields = ["name", "base_url"]
    readonly_fields = ["api_key_env", "api_key_file"]
    ordering = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        has_key = obj and (obj.api_key_env or obj.api_key_file)  # its address is where the key goes
        return [*super().get_readonly_fields(request, obj), *(["base_url"] if has_key else [])]


class ModelForm(ActionForm):
    aliases = NamesField("Other names for it, one on each line. Letter case is ignored.")

    def submit(self, values: dict[str, Any]) -> None:
        spec = ModelSpec.read(values | {"provider": values["provider"].name})
        save_model(spec, actor=self.actor)


class ModelAdmin(ActionAdmin):
    form = ModelForm
    change_form_template = "admin/model_form.html"
    fieldsets = [
        (None, {"fields": ["name", "provider", "model", "aliases", "context_tokens", "active"]}),
        ("Prices", {"fields": ["input_price", "cached_price", "output_price"]}),
    ]
    help_texts = {"provider": _("The server that runs it.")}
    list_display = ["name", "provider", "model", "input_price", "output_price", "active"]
    list_filter = ["active", "provider"]
    search_fields = ["name", "model"]
    ordering = ["name"]
    actions = ["test"]

    @admin.action(description="Test")
    def test(self, request: HttpRequest, chosen: QuerySet[Model]) -> HttpResponse:
        """An action, because those run outside the admin's transaction, which would hold up every writer."""
        results = [(model, check_model(model)) for model in chosen.select_related("provider")]
        context = self.admin_site.each_context(request) | {"title": "Test of models", "results": results}
        return render(request, "admin/model_checks.html", context)
