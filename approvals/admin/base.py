"""Django's admin, made to write through actions or not at all."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin, messages
from django.db.models import Model, TextField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from approvals.actions.configure import subject_named
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.models import Group
from approvals.signin.sessions import actor_of
from approvals.transactions import rehearsing

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    ModelAdmin = admin.ModelAdmin
    ModelForm = forms.ModelForm


class ActionForm(ModelForm):
    """Valid if its action would accept it: it finds out by running the action and rolling it back."""

    actor: Actor

    def submit(self, values: dict[str, Any]) -> None:
        """Calls the action with the form's values, and with the name of the object."""
        raise NotImplementedError

    def perform(self) -> None:
        values = {key: v.replace("\r\n", "\n") if isinstance(v, str) else v for key, v in self.cleaned_data.items()}
        key = name_field(type(self.instance))
        self.submit({key: getattr(self.instance, key)} | values)

    def full_clean(self) -> None:
        super().full_clean()
        if not self.is_bound or self.errors:
            return
        try:
            with rehearsing():
                self.perform()
        except Refusal as refusal:
            self.add_error(*placed(refusal, self.fields))


def placed(refusal: Refusal, fields: Iterable[str]) -> tuple[str | None, str]:
    """The field that a refusal is about, if there is one, and what to say there."""
    field, _, cause = refusal.detail.partition(": ")
    return (field, cause) if field in fields else (None, refusal.detail)


def group_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in Group.objects.order_by("name").values_list("name", flat=True)]


def groups_field(**options: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        choices=group_choices, required=False, widget=forms.CheckboxSelectMultiple, **options
    )


class _ListedLookupsOnly(ModelAdmin):
    """Django lets the URL filter on any field, which would give away a password hash letter by letter."""

    other_lookups: tuple[str, ...] = ()

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        listed = [
            f"{name}{ending}" for name in self.list_filter for ending in ("", "__exact", "__id__exact", "__isnull")
        ]
        return lookup in listed or lookup in self.other_lookups

    def for_each(self, request: HttpRequest, chosen: Iterable[Any], action: Callable[[Any], str]) -> None:
        """For a list's own actions. Each returns what to tell the admin."""
        for each in list(chosen):
            try:
                messages.success(request, action(each))
            except Refusal as refusal:
                messages.error(request, refusal.detail)


class ReadOnlyAdmin(_ListedLookupsOnly):
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ActionAdmin(_ListedLookupsOnly):
    """Nothing is deleted or renamed, because the audit log refers to it by name."""

    formfield_overrides = {TextField: {"strip": False}}  # saving an untouched form must not make a new version

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [name_field(self.model), *self.readonly_fields] if obj else [*self.readonly_fields]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **options)  # a new class for each request
        form.actor = actor_of(request)
        return form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        form.perform()
        key = name_field(self.model)
        obj.pk = self.model._default_manager.get(**{key: getattr(obj, key)}).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """The action has saved them."""

    # The audit log is the one history.

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any: ...

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any: ...

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        stored = get_object_or_404(self.model, pk=object_id if object_id.isdecimal() else 0)
        subject = subject_named(self.model, str(stored))
        query = urlencode({"subject": subject, "action__startswith": "config."})
        return redirect(f"{reverse('admin:approvals_auditentry_changelist')}?{query}")


def name_field(model: type[Model]) -> str:
    return getattr(model, "USERNAME_FIELD", "name")
