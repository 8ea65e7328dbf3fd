"""Providers, models, tools and assistants in the admin panel."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.actions import configure
from agents.models import Model
from agents.providers.checks import check_model
from agents.tools import ask
from agents.tools.kinds import kind_of, read_tool
from approvals import canonical
from approvals.admin.base import ActionAdmin, ActionForm
from approvals.errors import InvalidInput, Refusal
from approvals.models import Tool

_SETTINGS = ("kind", "url", "method", "timeout")


class NamesField(forms.CharField):
    """A list of names, one on each line."""

    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2}), help_text=help_text)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [name.strip() for name in (value or "").splitlines() if name.strip()]


class ProviderForm(ActionForm):
    def submit(self, values: dict[str, Any]) -> None:
        kept = {key: getattr(self.instance, key) or None for key in ("base_url", "api_key_env", "api_key_file")}
        configure.save_provider(configure.ProviderSpec.read(kept | values), actor=self.actor)


class ProviderAdmin(ActionAdmin):
    form = ProviderForm
    fieldsets = [
        (None, {"fields": ["name", "base_url", "api_key_env", "api_key_file", "stream"]}),
        ("Limits", {"fields": ["rate", "burst", "concurrency", "timeout", "idle_timeout"]}),
    ]
    list_display = ["name", "base_url", "rate", "burst", "concurrency"]
    readonly_fields = ["api_key_env", "api_key_file"]
    ordering = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        has_key = obj and (obj.api_key_env or obj.api_key_file)  # its address is where the key goes
        return [*super().get_readonly_fields(request, obj), *(["base_url"] if has_key else [])]


class ModelForm(ActionForm):
    aliases = NamesField("Other names for it, one on each line. Letter case is ignored.")

    def submit(self, values: dict[str, Any]) -> None:
        spec = configure.ModelSpec.read(values | {"provider": values["provider"].name})
        configure.save_model(spec, actor=self.actor)


class ModelAdmin(ActionAdmin):
    form = ModelForm
    change_form_template = "admin/model_form.html"
    fields = ["name", "provider", "model", "aliases", "context_tokens", "input_price", "cached_price", "output_price"]
    list_display = ["name", "provider", "model", "input_price", "output_price"]
    ordering = ["name"]
    actions = ["test"]

    @admin.action(description="Test")
    def test(self, request: HttpRequest, chosen: QuerySet[Model]) -> HttpResponse:
        """An action, because those run outside the admin's transaction, which would hold up every writer."""
        results = [(model, check_model(model)) for model in chosen.select_related("provider")]
        context = self.admin_site.each_context(request) | {"title": "Test of models", "results": results}
        return render(request, "admin/model_checks.html", context)


class ToolForm(ActionForm):
    """What `sayso apply` alone may set is disabled here, and the action refuses it too."""

    kind = forms.ChoiceField(
        choices=[("http", "http: Sayso calls a URL"), ("external", "external: an outside agent runs it")]
    )
    url = forms.CharField(
        label="URL",
        required=False,
        widget=forms.TextInput({"size": 70}),
        help_text="A {name} in the path takes that argument.",
    )
    method = forms.ChoiceField(choices=[(name, name) for name in ("POST", "GET", "PUT", "PATCH", "DELETE")])
    timeout = forms.FloatField(initial=30, required=False, help_text="Seconds.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance.pk:
            return
        execution = self.instance.execution
        self.initial.update({"method": "POST"} | {key: execution[key] for key in _SETTINGS if key in execution})
        self.initial["parameters"] = canonical.indented(canonical.loads(self.instance.parameters))
        if kind_of(self.instance).spec.protected(execution):
            self.fields["kind"] = forms.CharField()
            for name in ["kind", "url", "method", *(["parameters"] if execution["kind"] == "python" else [])]:
                self.fields[name].disabled = True
                self.fields[name].help_text = "Only <code>sayso apply</code> can change this."

    def submit(self, values: dict[str, Any]) -> None:
        kind = values["kind"]
        kept = self.instance.execution if self.instance.execution.get("kind") == kind else {}
        unused = {"http": (), "python": ("url", "method", "parameters"), "external": ("url", "method", "timeout")}[kind]
        values = {key: value for key, value in values.items() if key not in unused}
        values["group"] = values["group"] and values["group"].name
        if "parameters" in values:
            try:
                values["parameters"] = canonical.loads(values["parameters"])
            except Refusal as refusal:
                raise InvalidInput(f"parameters: {refusal.detail}") from None
        configure.save_tool(read_tool(kept | values), actor=self.actor)


class ToolAdmin(ActionAdmin):
    form = ToolForm
    fieldsets = [
        (None, {"fields": ["name", "title", "description", "parameters", "risk", "group", "active", "version"]}),
        ("How it runs", {"fields": [*_SETTINGS, "set_by_apply", "read_only", "repeatable"]}),
    ]
    readonly_fields = ["version", "set_by_apply"]
    list_display = ["name", "runs_as", "risk", "group", "read_only", "repeatable", "version", "active"]
    list_filter = ["risk", "active"]
    search_fields = ["name", "description"]
    ordering = ["name"]

    @admin.display(description="kind")
    def runs_as(self, tool: Tool) -> str:
        return str(tool.execution["kind"])

    @admin.display(description="function or headers")
    def set_by_apply(self, tool: Tool) -> str:
        return str(tool.execution.get("function") or ", ".join(tool.execution.get("headers", ())) or "-")


class AssistantForm(ActionForm):
    tools = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    fallbacks = NamesField("Models to ask when its own fails, in order, one on each line.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        hosted = [tool.name for tool in Tool.objects.order_by("name") if kind_of(tool).run]
        # Those that it has come first, so that saving keeps their order.
        names = dict.fromkeys([*self.instance.tools, *hosted, ask.NAME])
        self.fields["tools"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]

    def submit(self, values: dict[str, Any]) -> None:
        models = {key: values[key] and values[key].name for key in ("model", "summary_model")}
        spec = configure.AssistantSpec.read(values | models | {"strategy": self.instance.strategy})
        configure.save_assistant(spec, actor=self.actor)


class AssistantAdmin(ActionAdmin):
    form = AssistantForm
    fieldsets = [
        (None, {"fields": ["name", "instructions", "tools", "max_steps", "claims_risk", "active", "version"]}),
        (
            "Its model",
            {"fields": ["model", "fallbacks", "temperature", "max_tokens", "summary_model", "context_messages"]},
        ),
        ("Budgets", {"fields": ["run_budget", "daily_budget", "monthly_budget"]}),
    ]
    readonly_fields = ["version"]
    list_display = ["name", "model", "max_steps", "version", "active"]
    ordering = ["name"]
