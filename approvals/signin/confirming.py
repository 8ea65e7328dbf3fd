"""A change that would outlast a stolen session asks for the password or a code again. Deciding never does."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.signals import authentication_step_completed
from allauth.core.exceptions import ReauthenticationRequired
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse

from approvals.models import Role, User
from approvals.signin import store

# The forms ask before they are filled in. The list asks only for an action, such as making a token.
_ADMIN_FORMS = {
    f"admin:approvals_{kind}_{verb}" for kind in ("user", "group", "oidcgroup") for verb in ("add", "change")
}
_USER_LIST, _FIRST_PASSWORD = "admin:approvals_user_changelist", "account_set_password"


def require_confirmation(request: HttpRequest) -> None:
    """For a view. allauth keeps what was posted in the session, and posts it again afterwards."""
    if _where_to_confirm(request):
        raise ReauthenticationRequired


def confirmation_for_form(request: HttpRequest, view_name: str) -> HttpResponse | None:
    """What was posted is not kept, since it may hold a password."""
    changes_people = view_name in _ADMIN_FORMS or (view_name == _USER_LIST and request.method == "POST")
    if not (changes_people or view_name == _FIRST_PASSWORD) or not isinstance(request.user, User):
        return None
    page = None if changes_people and not request.user.has_role(Role.ADMIN) else _where_to_confirm(request)
    return redirect_to_login(request.get_full_path(), page) if page else None


def _where_to_confirm(request: HttpRequest) -> str | None:
    """None also for someone who has neither a password nor an authenticator to prove themselves with."""
    ways = [] if store.is_confirmed(request.session) else get_adapter().get_reauthentication_methods(request.user)
    return ways[0]["url"] if ways else None


@receiver(authentication_step_completed)
def _note_confirmation(request: HttpRequest, reauthenticated: bool = False, **signal: Any) -> None:
    if reauthenticated:
        store.note_confirmation(request.session)
