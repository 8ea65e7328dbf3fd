"""Lets in whom the OIDC provider vouches for, with the roles and groups that their groups there map to."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings

from approvals.actions.people import UserSpec, describe_user, store_user, subject_of
from approvals.actors import SYSTEM
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import Forbidden, InvalidInput
from approvals.models import OidcGroup, User
from approvals.text import storable
from approvals.transactions import writing


def admit(claims: Mapping[str, Any]) -> User:
    """Roles and groups that no mapping names are left as an admin set them."""
    subject = storable(f"{settings.SAYSO_OIDC.issuer} {claims['sub']}")[:600]
    theirs = _groups_in(claims)
    with writing("admit"):
        mappings = list(OidcGroup.objects.all())
        matched = [mapping for mapping in mappings if mapping.active and mapping.name in theirs]
        user = User.objects.filter(oidc_subject=subject).first() or _expected_user(claims)
        if user and not user.is_active:
            raise Forbidden("This account is not active. An admin can turn it on again.")
        if not user and not matched:
            raise Forbidden("None of your groups at the provider has access to Sayso. Ask an admin.")
        values = describe_user(user) | {"username": user.username} if user else _newcomer(claims)
        granted = {key: sorted({name for m in matched for name in getattr(m, key)}) for key in ("roles", "groups")}
        for key, names in granted.items():
            governed = {name for mapping in mappings for name in getattr(mapping, key)}
            governed |= set(user.oidc_granted.get(key, ()) if user else ())  # a mapping may have dropped one since
            values[key] = sorted(set(values.get(key, ())) - governed | set(names))
        store_user(user, UserSpec.read(values), actor=SYSTEM)
        user = User.objects.get(username=values["username"])
        User.objects.filter(pk=user.pk).update(oidc_subject=subject, oidc_granted=granted)
        if user.oidc_subject != subject:
            record(Action.OIDC_LINKED, actor=SYSTEM, subject=subject_of(user), details={"subject": subject})
        return user


def _groups_in(claims: Mapping[str, Any]) -> list[str]:
    """The claim's name may reach inside, as in realm_access.roles."""
    name: str = settings.SAYSO_OIDC.groups_claim
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    return [group for group in (value if isinstance(value, list) else [value]) if isinstance(group, str)]


def _expected_user(claims: Mapping[str, Any]) -> User | None:
    """Only one whom an admin marked, by an address that the provider has verified: a name proves nothing."""
    email = claims.get("email")
    if not (isinstance(email, str) and email.isascii() and email and claims.get("email_verified") in (True, "true")):
        return None
    found = User.objects.filter(oidc=True, oidc_subject="", email__iexact=storable(email))
    return found[0] if len(found) == 1 else None


def _newcomer(claims: Mapping[str, Any]) -> dict[str, Any]:
    names = (claims.get(claim) for claim in ("preferred_username", "email", "sub"))
    username = next((name for name in names if _fits(username=name)), None)
    if username is None:
        raise Forbidden("The provider gave no name that can be a username here. Ask an admin.")
    if User.objects.filter(username__iexact=username).exists():
        raise Forbidden(
            f"Another account is named {username}. If it is yours, an admin can mark it as OIDC, and give it the "
            "address that the provider has verified."
        )
    email = claims.get("email") if _fits(username=username, email=claims.get("email")) else None
    return {"username": username, "email": email, "oidc": True}


def _fits(**values: Any) -> bool:
    try:
        return bool(UserSpec.read(values))
    except InvalidInput:
        return False
