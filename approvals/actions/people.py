from typing import Annotated, Any, Literal

from django.contrib.auth.hashers import make_password
from pydantic import Field, field_validator

from approvals.actions.configure import Saved, record_change, require_admin
from approvals.actors import SYSTEM, Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import InvalidInput
from approvals.inputs import Input, Name
from approvals.models import Group, Role, User
from approvals.transactions import writing


class UserSpec(Input):
    username: Annotated[str, Field(max_length=150)]
    roles: list[Literal["admin", "reviewer", "requester", "auditor"]] = Field(default_factory=list)
    groups: list[Name] = Field(default_factory=list)
    active: bool | None = None

    @field_validator("username")
    @classmethod
    def _cannot_pass_for_another(cls, username: str) -> str:
        plain = username.isascii() and username[:1].isalnum() and all(c.isalnum() or c in "._@+-" for c in username)
        if not plain:
            raise ValueError("use letters from a to z, digits and . _ @ + -, and start with a letter or a digit")
        if username.lower() == SYSTEM.name:
            raise ValueError("the audit log uses this name for Sayso itself")
        return username


def save_user(spec: UserSpec, *, actor: Actor) -> Saved:
    with writing("configure"):
        require_admin(actor)
        user = User.objects.filter(username__iexact=spec.username).first()
        if user and user.username != spec.username:
            raise InvalidInput(f"username: {user.username} exists, and usernames can't differ only in case.")
        if user and user == actor.user and (Role.ADMIN.value not in spec.roles or spec.active is False):
            raise InvalidInput("You can't take away your own admin role or access. Another admin can.")
        before = _describe(user) if user else None
        user = user or User(username=spec.username, password=make_password(None))
        for role in Role.values:
            setattr(user, f"is_{role}", role in spec.roles)
        if spec.active is not None:
            user.is_active = spec.active
        user.save()
        user.groups.set([Group.objects.get_or_create(name=name)[0] for name in spec.groups])
        after = _describe(user)
        return "unchanged" if before == after else record_change(subject_of(user), before, after, actor=actor)


def set_password(user: User, hashed: str, *, actor: Actor) -> None:
    """It takes the hash, because making one is slow by design, and must happen before any lock."""
    with writing("set_password"):
        if actor.user != user:
            require_admin(actor)
        user.password = hashed
        user.save(update_fields=["password"])
        record(Action.PASSWORD_SET, actor=actor, subject=subject_of(user))


def subject_of(user: User) -> str:
    return f"user:{user.username}"


def _describe(user: User) -> dict[str, Any]:
    return {"roles": user.roles, "groups": sorted(group.name for group in user.groups.all()), "active": user.is_active}
