"""Providers, models, tools and assistants in the admin panel."""

from typing import Any, Literal, get_origin

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.actions import configure
from agents.models import Model
from agents.providers.checks import check_model
from agents.tools import ask
from agents.tools.kinds import KINDS, kind_named, kind_of, read_tool
from approvals import canonical
from approvals.addresses import masked_headers
from approvals.admin.base import ActionAdmin, ActionForm
from approvals.errors import Refusal
from approvals.facts.specs import as_stated, with_credentials
from approvals.models import Risk, Tool

_SETTINGS = ("kind", "url", "method", "timeout")
_OPEN_KINDS = [name for name in KINDS if name not in ("python", "shell", "web", "mcp")]  # only apply makes those


class JsonField(forms.CharField):
    """A JSON object, with its numbers as they are written."""

    def __init__(self, help_text: str) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 4, "class": "code"}), help_text=help_text)

    def prepare_value(self, value: Any) -> Any:
        return (canonical.indented(value) if value else "") if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        try:
            value = canonical.loads(value) if isinstance(value, str) and value.strip() else value or None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.detail) from None
        if not isinstance(value, dict | None):
            raise forms.ValidationError("It must be a JSON object.")
        return value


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
        choices=[(name, name) for name in _OPEN_KINDS], help_text="An outside agent runs an external tool."
    )
    url = forms.CharField(
        label="URL",
        required=False,
        widget=forms.TextInput({"size": 70}),
        help_text="A {name} in the path takes that argument.",
    )
    method = forms.ChoiceField(choices=[(name, name) for name in ("POST", "GET", "PUT", "PATCH", "DELETE")])
    timeout = forms.FloatField(required=False, help_text="Seconds. Default: its kind's.")
    risk = forms.ChoiceField(choices=[("", "Its kind's"), *Risk.choices], required=False)

    settings = JsonField('The other keys of its kind, such as {"max_rows": 500}.')
    parameters = JsonField("A JSON Schema for the arguments. Most built-in kinds have their own.")
    facts = JsonField('Lookups for reviewers and rules, such as {"order": {"url": "…/{order}", "watch": ["total"]}}.')

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance.pk:
            self.initial.update(parameters=None, facts=None, risk="")
            return
        execution, spec = self.instance.execution, kind_of(self.instance).spec
        self.initial.update({"method": "POST"} | {key: execution[key] for key in _SETTINGS if key in execution})
        self.initial["parameters"] = canonical.loads(self.instance.parameters)
        shown = masked_headers({"execution": execution, "facts": as_stated(self.instance.facts)})
        self.initial["settings"] = {k: v for k, v in shown["execution"].items() if k not in _SETTINGS and v}
        self.initial["facts"] = shown["facts"]
        locked = ["parameters"] * spec.has_own_schema + ["facts"] * bool(with_credentials(self.instance.facts))
        locked += ["description", "parameters"] * (execution["kind"] == "mcp")  # they are its server's
        if spec.protected(execution) or execution["kind"] not in _OPEN_KINDS:
            self.fields["kind"] = forms.CharField()
            locked += ["kind", "url", "method", "settings"]
        for name in locked:
            self.fields[name].disabled = True
            self.fields[name].help_text = "Only <code>sayso apply</code> can change this."

    def _get_validation_exclusions(self) -> set[str]:
        """The action checks these, which the form has as objects and not as they are stored."""
        return {*super()._get_validation_exclusions(), "parameters", "facts"}  # type: ignore[misc]

    def submit(self, values: dict[str, Any]) -> None:
        spec, stated = kind_named(values["kind"]).spec, values.pop("settings") or {}
        if self.fields["settings"].disabled:
            stated = self.instance.execution
        if self.fields["facts"].disabled:
            values["facts"] = as_stated(self.instance.facts)
        if spec.has_own_schema:
            del values["parameters"]
        # What a built-in kind fixes, or words for itself, isn't overruled by an untouched field.
        fixed = [key for key in ("read_only", "repeatable") if get_origin(spec.model_fields[key].annotation) is Literal]
        unsaid = [key for key in ("title", "description") if not values[key] and not self.instance.pk]
        values = {key: value for key, value in values.items() if key in spec.model_fields and key not in fixed + unsaid}
        values["group"], values["risk"] = values["group"] and values["group"].name, values["risk"] or None
        configure.save_tool(read_tool(stated | values), actor=self.actor)


class ToolAdmin(ActionAdmin):
    form = ToolForm
    fieldsets = [
        (
            None,
            {"fields": ["name", "title", "description", "parameters", "facts", "risk", "group", "active", "version"]},
        ),
        ("How it runs", {"fields": [*_SETTINGS, "settings", "read_only", "repeatable"]}),
    ]
    readonly_fields = ["version"]
    list_display = ["name", "runs_as", "risk", "group", "read_only", "repeatable", "version", "active"]
    list_filter = ["risk", "active"]
    search_fields = ["name", "description"]
    ordering = ["name"]

    @admin.display(description="kind")
    def runs_as(self, tool: Tool) -> str:
        return str(tool.execution["kind"])


class AssistantForm(ActionForm):
    tools = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    fallbacks = NamesField("Models to ask when its own fails, in order, one on each line.")
    planner = JsonField("Its own model, temperature, max_tokens and instructions. Default: the assistant's.")
    critic = JsonField("The same, for the critic of orchestrate.")
    memory = JsonField('Empty: it remembers nothing. Otherwise such as {"key": "reference"}.')

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        hosted = [tool.name for tool in Tool.objects.order_by("name") if kind_of(tool).run]
        for name in ("strategy", "max_subtasks", "max_depth", "retries"):  # left empty, each has its default
            self.fields[name].required = False
        # Those that it has come first, so that saving keeps their order.
        names = dict.fromkeys([*self.instance.tools, *hosted, ask.NAME])
        self.fields["tools"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]

    def _get_validation_exclusions(self) -> set[str]:
        """The action checks these. The model's own check would refuse a number with a fraction."""
        return {*super()._get_validation_exclusions(), "planner", "critic", "memory"}  # type: ignore[misc]

    def submit(self, values: dict[str, Any]) -> None:
        models = {key: values[key] and values[key].name for key in ("model", "summary_model")}
        spec = configure.AssistantSpec.read(values | models | {"strategy": values["strategy"] or None})
        configure.save_assistant(spec, actor=self.actor)


class AssistantAdmin(ActionAdmin):
    form = AssistantForm
    fieldsets = [
        (None, {"fields": ["name", "instructions", "tools", "max_steps", "claims_risk", "active", "version"]}),
        (
            "Its model",
            {"fields": ["model", "fallbacks", "temperature", "max_tokens", "summary_model", "context_messages"]},
        ),
        (
            "Its strategy",
            {
                "fields": [
                    "strategy",
                    "review_plan",
                    "max_subtasks",
                    "max_depth",
                    "parallel",
                    "retries",
                    "planner",
                    "critic",
                ]
            },
        ),
        ("Memory", {"fields": ["memory"]}),
        ("Budgets", {"fields": ["run_budget", "daily_budget", "monthly_budget"]}),
    ]
    readonly_fields = ["version"]
    list_display = ["name", "model", "strategy", "max_steps", "version", "active"]
    ordering = ["name"]
