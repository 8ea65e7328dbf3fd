from typing import Any

from django import forms
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest, HttpResponse

from approvals.actions.configure import RuleSpec, save_rule
from approvals.actions.people import UserSpec, save_user, set_password
from approvals.admin.base import ActionAdmin, ActionForm
from approvals.errors import InvalidInput
from approvals.models import Role, User

_HASHED = "sayso.hashed_password"
_ROLE_FIELDS = [f"is_{role}" for role in Role.values]


class UserForm(ActionForm):
    hashed_password: str
    group_names = forms.CharField(
        label="Groups", required=False, widget=forms.Textarea({"rows": 3}), help_text="One on each line."
    )
    first_password = forms.CharField(
        required=False,
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Optional. Without one, the user signs in with a link from <code>sayso login-link</code>.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            # An admin who could replace a reviewer's password could decide in that reviewer's name.
            del self.fields["first_password"]
            self.initial["group_names"] = "\n".join(sorted(group.name for group in self.instance.groups.all()))

    def submit(self, values: dict[str, Any]) -> None:
        spec = {
            "username": values["username"],
            "roles": [role for role in Role.values if values[f"is_{role}"]],
            "groups": [name.strip() for name in values["group_names"].splitlines() if name.strip()],
            "active": values["is_active"],
        }
        if not self.instance.pk and User.objects.filter(username=values["username"]).exists():
            raise InvalidInput("username: this user exists already.")
        save_user(UserSpec.read(spec), actor=self.actor)
        if values.get("first_password"):
            set_password(User.objects.get(username=values["username"]), self.hashed_password, actor=self.actor)


class UserAdmin(ActionAdmin):
    form = UserForm
    list_display = ["username", "is_active", *_ROLE_FIELDS, "last_login"]
    list_filter = ["is_active", *_ROLE_FIELDS, "groups"]
    search_fields = ["username"]
    ordering = ["username"]

    def add_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        # Before the admin's own transaction, which would hold up every writer meanwhile.
        request.META[_HASHED] = make_password(request.POST.get("first_password") or None)
        return super().add_view(request, *args, **options)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = super().get_form(request, obj, change, **options)
        form.hashed_password = request.META.get(_HASHED)
        return form

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["username", *([] if obj else ["first_password"]), "is_active", *_ROLE_FIELDS, "group_names"]


class RuleForm(ActionForm):
    def submit(self, values: dict[str, Any]) -> None:
        save_rule(RuleSpec.read(values), actor=self.actor)


class RuleAdmin(ActionAdmin):
    form = RuleForm
    fields = ["name", "when", "then", "active", "version"]
    readonly_fields = ["version"]
    list_display = ["name", "when", "then", "active"]
    list_filter = ["then", "active"]
    search_fields = ["name", "when"]
    ordering = ["name"]
