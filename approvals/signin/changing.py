"""Changing a password. On a server without mail, a sign-in link is the only way back for someone who forgot theirs."""

from typing import Any

from allauth.account.views import PasswordChangeView

from approvals.signin import sessions, store


class _ChangeView(PasswordChangeView):
    def get_form(self, form_class: Any = None) -> Any:
        form, session = super().get_form(form_class), self.request.session
        if session.get(sessions.CAME_BY) == sessions.LINK and store.has_just_begun(session):
            form.fields.pop("oldpassword", None)  # allauth hands out one form several times
        return form


change_password = _ChangeView.as_view()
