"""allauth speaks OIDC. Who the person is here, and what they may do, is `approvals.actions.oidc`."""

import logging
import secrets
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from approvals.actions.oidc import admit
from approvals.errors import Forbidden, ProviderAway, Refusal
from approvals.signin import sessions
from approvals.views.errors import refusal_page

logger = logging.getLogger(__name__)

_NONCE = "sayso_oidc_nonce"


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        data = sociallogin.account.extra_data
        identity, more = data.get("id_token") or {}, data.get("userinfo") or {}
        try:
            is_for_us = identity.get("nonce", "") == request.session.pop(_NONCE, None)
            if not is_for_us or "sub" not in identity or more.get("sub", identity["sub"]) != identity["sub"]:
                raise Forbidden(_("The provider didn't say clearly who you are."))
            # allauth compares it only with what the discovery document says of itself.
            if (issuer := str(identity.get("iss"))).rstrip("/") != settings.SAYSO_OIDC.issuer:
                logger.warning("The OIDC provider calls itself %r, which is not SAYSO_OIDC_ISSUER.", issuer[:300])
                raise Forbidden(_("The provider is not the one that was set up. The server's log has the cause."))
            user = admit(identity | more)
        except Refusal as refusal:
            raise ImmediateHttpResponse(refusal_page(request, refusal)) from None
        then = sociallogin.get_redirect_url(request)
        raise ImmediateHttpResponse(sessions.sign_in(request, user, sessions.OIDC, then=then))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **cause: Any) -> None:
        said = [request.GET[key][:300] for key in ("error", "error_description") if key in request.GET]
        logger.warning("An OIDC sign-in failed: %r", cause.get("exception") or said or "its state is unknown or old")
        raise ImmediateHttpResponse(refusal_page(request, Forbidden(_("The provider didn't sign you in. Try again."))))


def step(request: HttpRequest, provider_id: str, *, is_callback: bool = False) -> HttpResponse:
    try:
        response: HttpResponse = (views.callback if is_callback else views.login)(request, provider_id)
    except (OSError, KeyError) as error:  # its discovery document can't be fetched, or isn't one
        logger.warning("Can't use the OIDC provider at SAYSO_OIDC_ISSUER: %r", error)
        return refusal_page(request, ProviderAway(_("The provider can't be reached. The server's log has the cause.")))
    if not is_callback and response.status_code == 302:  # allauth sends no nonce, and some providers demand one
        response["Location"] += f"&nonce={request.session.setdefault(_NONCE, secrets.token_urlsafe(24))}"
    return response
