"""What every route shares: tokens, exact JSON, and problem documents."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import Field

from approvals import canonical, errors, limits
from approvals.actions.tokens import token_holder
from approvals.actors import Actor
from approvals.inputs import explain
from approvals.live.longpoll import WAIT_HEADER
from approvals.models import Scope, User

PREFIX = "/api/"

Wait = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        actor = token_holder(token.strip())
        if actor and actor.user and actor.user.scope == Scope.READ and request.method != "GET":
            raise errors.Forbidden("This token's scope is read, so it can change nothing.")
        return actor


class _ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return json_body(request)


def json_body(request: HttpRequest) -> dict[str, Any]:
    if not request.body:
        raise errors.InvalidInput("A JSON body is required.")
    body = canonical.loads(request.body, depth=limits.JSON_DEPTH + 1)  # the body wraps the arguments
    if not isinstance(body, dict):
        raise errors.InvalidInput("The body must be a JSON object.")
    return body


def new_api(**options: Any) -> NinjaAPI:
    api = NinjaAPI(auth=_TokenAuth(), parser=_ExactParser(), **options)
    for kind in (errors.Refusal, AuthenticationError, HttpError, ValidationError):
        api.add_exception_handler(kind, lambda request, error: problem(_as_refusal(error)))
    return api


def caller(request: HttpRequest) -> User:
    user = actor_of(request).user
    assert user
    return user


def actor_of(request: HttpRequest) -> Actor:
    actor: Actor = request.auth  # type: ignore[attr-defined]
    return actor


def idempotency_key(request: HttpRequest) -> str:
    return request.headers.get("Idempotency-Key", "")


def answer(body: Mapping[str, Any], status: int = 200, *, wait: float = 0) -> HttpResponse:
    """With `wait`, the answer is held in front of Django, and asked for again when its object changes."""
    response = HttpResponse(canonical.dumps(body, sort_keys=False), status=status, content_type="application/json")
    response["Cache-Control"] = "no-store"
    if wait:
        response[WAIT_HEADER] = str(min(wait, limits.WAIT_SECONDS))
    return response


def problem(refusal: errors.Refusal) -> HttpResponse:
    body = canonical.dumps(refusal.document(), sort_keys=False).encode(errors="replace")
    response = HttpResponse(body, status=refusal.status, content_type="application/problem+json")
    if isinstance(refusal, errors.Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    return response


def problem_documents(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware for the errors that Django answers before or after a route's own code."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code < 400 or not request.path.startswith(PREFIX) or "json" in response["Content-Type"]:
            return response
        if response.status_code == 405:
            refused = problem(errors.WrongMethod(f"This route takes {response['Allow']}."))
            refused["Allow"] = response["Allow"]
            return refused
        if response.status_code == 404:
            return problem(errors.NotFound("There is no such route or object."))
        if response.status_code == 400:
            return problem(errors.BadRequest("The request can't be read. Is its host the one in SAYSO_URL?"))
        return problem(errors.ServerFault("The cause is in the server's log. Look before you try again."))

    return middleware


def _as_refusal(error: Any) -> errors.Refusal:
    if isinstance(error, errors.Refusal):
        return error
    if isinstance(error, AuthenticationError):
        return errors.Unauthenticated(
            "Send an active user's token that has not expired or been revoked, as: Authorization: Bearer TOKEN"
        )
    if isinstance(error, ValidationError):
        # A body's location starts with the name of the route's Python parameter, which means nothing to the caller.
        causes = [cause | {"loc": cause["loc"][2 if cause["loc"][0] == "body" else 1 :]} for cause in error.errors]
        return errors.InvalidInput(explain([cause | {"msg": _message(cause)} for cause in causes]))
    cause = error.__cause__  # ninja wraps what the parser raises
    return cause if isinstance(cause, errors.Refusal) else errors.BadRequest(str(error))


def _message(cause: Mapping[str, Any]) -> str:
    return "A JSON body is required" if cause["type"] == "missing" and not cause["loc"] else str(cause["msg"])
