"""Signing in. allauth does the work, and these hooks put it on the record."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods

from approvals.actions import people
from approvals.actions.credentials import create_first_user, first_user_link, use_link
from approvals.actions.sessions import changing_session
from approvals.actors import Actor, Via
from approvals.audit.vocabulary import Action
from approvals.errors import InvalidInput, Refusal
from approvals.models import User
from approvals.views.errors import refusal_page


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: Any) -> None:
        if isinstance(request.user, User) and request.user != user:
            self.logout(request)
        with changing_session(user, Action.SIGNED_IN):
            super().login(request, user)

    def logout(self, request: HttpRequest) -> None:
        if isinstance(request.user, User):
            with changing_session(request.user, Action.SIGNED_OUT):
                super().logout(request)

    def set_password(self, user: Any, password: str) -> None:
        people.set_password(user, make_password(password), actor=Actor.of(user, Via.BROWSER))

    def add_message(
        self, request: HttpRequest, level: int, message_template: Any = None, *args: Any, **more: Any
    ) -> None:
        if "logged_in" not in (message_template or ""):  # the next page makes that plain
            super().add_message(request, level, message_template, *args, **more)


class FirstUserForm(forms.Form):
    username = forms.CharField(label=_("Username"), widget=forms.TextInput({"autocomplete": "username"}))
    password = forms.CharField(
        label=_("Password"),
        strip=False,
        validators=[validate_password],
        help_text=_("At least 12 characters."),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        return _sign_in(request, use_link(secret))
    except Refusal as refusal:
        return refusal_page(request, refusal)


@never_cache
@require_http_methods(["GET", "POST"])
def first_user(request: HttpRequest, secret: str) -> HttpResponse:
    form = FirstUserForm(request.POST or None)
    try:
        first_user_link(secret)
        if form.is_valid():
            return _sign_in(request, create_first_user(secret, **form.cleaned_data))
    except InvalidInput as refusal:
        form.add_error("username", refusal.detail.removeprefix("username: "))
    except Refusal as refusal:
        return refusal_page(request, refusal)
    return render(request, "account/first_user.html", {"form": form})


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    response: HttpResponse = perform_login(request, user)
    return response
