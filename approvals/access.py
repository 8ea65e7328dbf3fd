"""Who may see and do what. Pages, routes, sockets and actions all ask here."""

from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from approvals.actors import Actor
from approvals.errors import Forbidden, NotFound, OwnRequest
from approvals.models import Executor, Request, Role, User

READERS = (Role.REVIEWER, Role.REQUESTER, Role.AUDITOR)


def require_role(user: User, *roles: Role) -> None:
    if not any(map(user.has_role, roles)):
        raise Forbidden(f"This needs an active account with the {' or '.join(roles)} role.")


def acting_user(actor: Actor, role: Role) -> User:
    """The actor's user, read again under the lock: a role taken away a moment ago no longer counts."""
    if actor.user is None:
        raise Forbidden(f"Only a user with the {role} role can do this.")
    user = User.objects.get(pk=actor.user.pk)
    require_role(user, role)
    return user


def sees_every_request(user: User) -> bool:
    return user.has_role(Role.REVIEWER) or user.has_role(Role.AUDITOR)


def can_see(user: User, requester_id: int) -> bool:
    return sees_every_request(user) or (user.has_role(Role.REQUESTER) and requester_id == user.pk)


def visible_requests(user: User) -> QuerySet[Request]:
    require_role(user, *READERS)
    requests = Request.objects.select_related("current", "requester")
    return requests if sees_every_request(user) else requests.filter(requester=user)


def visible_request(user: User, request_id: UUID) -> Request:
    try:
        return visible_requests(user).get(pk=request_id)
    except Request.DoesNotExist:
        raise NotFound(_("There is no such request.")) from None


def filed_by(user: User, request: Request) -> bool:
    """Whoever starts a run doesn't file its requests: the assistant does."""
    return request.requester_id == user.pk and request.executor == Executor.REQUESTER


def can_decide(user: User, request: Request) -> bool:
    return user.has_role(Role.REVIEWER) and not filed_by(user, request)


def decidable_by(user: User) -> Q:
    """`can_decide`, for the database."""
    return ~Q(requester=user, executor=Executor.REQUESTER) if user.has_role(Role.REVIEWER) else Q(pk=None)


def deciding_user(actor: Actor, request: Request) -> User:
    user = acting_user(actor, Role.REVIEWER)
    if not can_decide(user, request):
        raise OwnRequest(_("You filed this request, so someone else must decide it."))
    return user


def require_requester(actor: Actor, request: Request) -> None:
    if acting_user(actor, Role.REQUESTER).pk != request.requester_id:
        raise Forbidden("Only its requester can do this to a request.")
