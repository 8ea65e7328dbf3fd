"""API tokens and sign-in links. Only their digests are stored."""

import hashlib
import secrets

from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet
from django.utils import timezone

from approvals import limits
from approvals.actions.configure import record_change, require_admin
from approvals.actions.people import UserSpec, subject_of
from approvals.actors import Actor, Via
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import Forbidden, NotFound
from approvals.inputs import suggestion
from approvals.models import Role, SignInLink, Token, User
from approvals.text import storable
from approvals.transactions import writing

_DEAD_LINK = "This link has expired or was used already."


def issue_token(username: str, *, actor: Actor) -> str:
    secret = f"sayso_{secrets.token_urlsafe(32)}"
    with writing("issue_token"):
        require_admin(actor)
        user = active_user(username)
        token = Token.objects.create(user=user, digest=_digest(secret))
        record(Action.TOKEN_ISSUED, actor=actor, subject=subject_of(user), details={"token": token.pk})
    return secret


def token_holder(secret: str) -> User | None:
    return next(iter(User.objects.filter(tokens__digest=_digest(secret), is_active=True)), None)


def issue_link(username: str | None, *, actor: Actor) -> str:
    """The secret of a link that signs a user in. Without a username, of one that creates the first user."""
    secret = secrets.token_urlsafe(32)
    with writing("issue_link"):
        require_admin(actor)
        user = None if username is None else active_user(username)
        expires_at = timezone.now() + limits.SIGN_IN_LINK_LASTS
        link = SignInLink.objects.create(user=user, digest=_digest(secret), expires_at=expires_at)
        details = {"link": link.pk, "expires_at": expires_at}
        record(Action.LINK_ISSUED, actor=actor, subject=subject_of(user) if user else "", details=details)
    return secret


def use_link(secret: str) -> User:
    """Spends a sign-in link. Holding it is what makes its user the actor."""
    with writing("use_link"):
        link = _live_links(secret).filter(user__is_active=True).first()
        if link is None or link.user is None:
            raise Forbidden(f"{_DEAD_LINK} Get a new one with: sayso login-link USERNAME")
        _spend(link, link.user)
        return link.user


def first_user_link(secret: str) -> SignInLink:
    link = _live_links(secret).filter(user=None).first()
    if link is None or User.objects.exists():
        raise Forbidden(f"{_DEAD_LINK} While there is no user, the server prints a new one each time it starts.")
    return link


def create_first_user(secret: str, username: str, password: str) -> User:
    UserSpec.read({"username": username})
    hashed = make_password(password)
    with writing("create_first_user"):
        link = first_user_link(secret)
        user = User.objects.create(username=username, password=hashed, **{f"is_{role}": True for role in Role.values})
        _spend(link, user)
        after = {"roles": user.roles, "groups": [], "active": True}
        record_change(subject_of(user), None, after, actor=Actor.of(user, Via.BROWSER))
        return user


def active_user(username: str) -> User:
    user = User.objects.filter(username=storable(username)).first()
    if user is None:
        known = list(User.objects.values_list("username", flat=True))
        raise NotFound(f"There is no user named {username!r}{suggestion(username, known)}.")
    if not user.is_active:
        raise Forbidden(f"The user {username} is not active.")
    return user


def _live_links(secret: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=_digest(secret), used_at=None, expires_at__gt=timezone.now())


def _spend(link: SignInLink, user: User) -> None:
    link.used_at = timezone.now()
    link.save(update_fields=["used_at"])
    record(Action.LINK_USED, actor=Actor.of(user, Via.BROWSER), subject=subject_of(user), details={"link": link.pk})


def _digest(secret: str) -> str:
    # The secrets have 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
