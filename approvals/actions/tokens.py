"""API tokens. Only their digests are stored."""

import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from approvals.access import require_role
from approvals.actions.configure import require_admin
from approvals.actions.people import active_user, revoke, subject_of
from approvals.actors import Actor, Via
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import Forbidden, NotFound
from approvals.inputs import Input, Name
from approvals.keyfiles import digest_of
from approvals.models import Role, Token
from approvals.prepared import prepared
from approvals.rates import count_call
from approvals.transactions import writing

_USE_IS_NOTED_EVERY = timedelta(minutes=1)


class TokenSpec(Input):
    name: Name | None = None
    scope: Literal["all", "requester", "reviewer", "read"] = "all"
    days: Annotated[int, Field(ge=1, le=3660)] | None = None
    rate: Annotated[int, Field(ge=1, le=10**9)] | None = None


def issue_token(username: str, spec: TokenSpec | None = None, *, actor: Actor) -> str:
    spec, secret = spec or TokenSpec(), f"sayso_{secrets.token_urlsafe(32)}"
    with writing("issue_token"):
        user = active_user(username)
        if actor.user != user:
            require_admin(actor)
            if not actor.is_operator and (spec.scope != "requester" or user.is_reviewer):
                raise Forbidden("For someone else, an admin can make only a requester's token, and not for a reviewer.")
        if spec.scope in Role.values:
            require_role(user, Role(spec.scope))
        token = Token.objects.create(
            user=user,
            digest=digest_of(secret),
            name=spec.name or "",
            scope=spec.scope,
            rate=spec.rate,
            from_command=actor.via in (Via.COMMAND, Via.COMMAND_LINK),
            expires_at=timezone.now() + timedelta(days=spec.days) if spec.days else None,
        )
        details = {"token": token.pk, "name": token.name, "scope": token.scope, "expires_at": token.expires_at}
        details["rate"] = token.rate
        record(Action.TOKEN_ISSUED, actor=actor, subject=subject_of(user), details=details)
    return secret


def revoke_token(username: str, token_id: int, *, actor: Actor) -> None:
    """Doing so twice is harmless."""
    with writing("revoke_token"):
        if actor.name != username or actor.user is None:
            require_admin(actor)
        token = Token.objects.filter(pk=token_id, user__username=username).select_related("user").first()
        if token is None:
            raise NotFound(f"{username} has no token {token_id}.")
        if not token.revoked_at:
            revoke(token, actor=actor)


@prepared
def _with_digest(digest: str) -> QuerySet[Token]:
    return Token.objects.filter(digest=digest).select_related("user")


def token_holder(secret: str, *, is_counted: bool = True) -> Actor | None:
    """Raises a refusal if the call is one too many."""
    token = next(iter(_with_digest(digest_of(secret))), None)
    if token is None or token.state != "live" or not token.user.is_active:
        return None
    if is_counted:
        count_call(token)
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at >= _USE_IS_NOTED_EVERY:
        with suppress(OperationalError), transaction.atomic():  # bookkeeping, so a full disk needn't stop a read
            Token.objects.filter(pk=token.pk).update(last_used_at=now)
    token.user.scope = token.scope
    return Actor.of(token.user, Via.COMMAND_TOKEN if token.from_command else Via.TOKEN, token.pk)
