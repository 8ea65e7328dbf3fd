"""Arguments that a schema marks secret: masked for everyone but their executor, and put back after an edit."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals import canonical
from approvals.arguments import schemas
from approvals.arguments.paths import Path, leaves, spelt, value_at, with_texts
from approvals.errors import InvalidArguments
from approvals.models import Kind, Request
from approvals.prepared import prepared
from approvals.text import redacted

# Inside a list, a mask carries its indexes, so that it still means the same value when an edit moves its item.
_MASK = re.compile(r"\[secret((?: \d{1,9})*)\]")
_RETYPE = "[type it again]"  # what a draft holds in place of a secret that was typed
_BLOTTED = 200  # each one is a pass over the text


def masked(parameters: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return schemas.load(parameters).map_secrets(arguments, lambda path, value: _mask(path))


def shown_arguments(request: Request) -> dict[str, Any]:
    return blotted_plan(request, masked(request.parameters, request.current.arguments))


def blotted_plan(request: Request, arguments: dict[str, Any]) -> dict[str, Any]:
    """A hosted plan has no secret of its own, but its planner may have repeated one of its run's calls."""
    if not (request.tree and _is_hosted_plan(request)):
        return arguments
    return with_texts(arguments, blotter(with_secrets_in(request.tree)))


def shown_json(request: Request, arguments_json: str | None = None) -> str:
    """The masked text of the current revision, or of another."""
    text = arguments_json or request.current.arguments_json
    if not schemas.load(request.parameters).has_secrets:
        return text
    return canonical.dumps(masked(request.parameters, canonical.loads(text)))


def secrets_of(request: Request) -> dict[Path, Any]:
    found: dict[Path, Any] = {}
    if (schema := schemas.load(request.parameters)).has_secrets:
        schema.map_secrets(request.current.arguments, found.setdefault)
    return found


def is_mask(value: Any) -> bool:
    return isinstance(value, str) and _MASK.fullmatch(value) is not None


def unmasked(request: Request, edited: dict[str, Any]) -> dict[str, Any]:
    """An edit, with the request's own secret wherever a mask was left. A mask moved to another field stays text."""

    def restore(path: Path, value: Any) -> Any:
        if any(leaf == _RETYPE for _, leaf in leaves(value)):
            raise InvalidArguments(f"arguments.{spelt(path)}: a draft doesn't keep a secret. Type it again.")
        if not is_mask(value):
            return value
        indexes = map(int, re.findall(r"\d+", value))
        source = tuple(next(indexes, -1) if isinstance(step, int) else step for step in path)
        if source not in known:
            raise InvalidArguments(f"arguments.{spelt(path)}: there is no secret to keep here. Give its value.")
        return known[source]

    if _is_hosted_plan(request):
        return _unblotted_plan(request, edited)
    known = secrets_of(request)
    return schemas.load(request.parameters).map_secrets(edited, restore)


def remasked(request: Request, arguments: dict[str, Any], edited: dict[str, Any]) -> dict[str, Any]:
    """`arguments`, with only the secrets that the editor typed themselves left readable."""

    def hide(path: Path, value: Any) -> Any:
        typed = value_at(edited, path)
        return _mask(path) if typed is None and value is not None else typed

    if _is_hosted_plan(request):  # it has no defaults and no validators, so only its secrets would differ
        return edited
    return schemas.load(request.parameters).map_secrets(arguments, hide)


def blotter(requests: Iterable[Request]) -> Callable[[str], str]:
    """Takes these requests' secrets out of other text, such as a result or a message that repeats one."""
    found = (value for request in requests for secret in _secrets_ever(request) for _, value in leaves(secret))
    texts = [str(value) for value in islice(found, _BLOTTED) if not isinstance(value, bool | None)]
    # Also as they stand inside JSON.
    spellings = {s for text in texts for s in (text, json.dumps(text)[1:-1], canonical.dumps(text)[1:-1])}
    return partial(redacted, secrets=sorted(spellings, key=len, reverse=True))


@prepared
def with_secrets_in(tree: UUID) -> QuerySet[Request]:
    """Those of a tree of runs that may have one."""
    marked = Q(parameters__contains="writeOnly") | Q(parameters__contains="password")
    return Request.objects.filter(marked, tree=tree).select_related("current").defer("output")


def without_secrets(request: Request, output_json: str) -> str:
    """Its own, and those of its tree of runs, which a back end may repeat in a later result."""
    text = canonical.plain(output_json)
    blotted = blotter([request, *(with_secrets_in(request.tree) if request.tree and text != "null" else ())])(text)
    return output_json if blotted == text else canonical.dumps(blotted)


def _is_hosted_plan(request: Request) -> bool:
    return request.kind == Kind.PLAN and request.tree is not None


def _unblotted_plan(request: Request, edited: dict[str, Any]) -> dict[str, Any]:
    """A text that was left as it was shown gets its secrets back, unless two were shown alike."""
    originals: defaultdict[Any, set[Any]] = defaultdict(set)
    for (_, shown), (_, text) in zip(leaves(shown_arguments(request)), leaves(request.current.arguments), strict=True):
        originals[shown].add(text)
    return with_texts(edited, lambda shown: min(originals[shown]) if len(originals[shown]) == 1 else shown)


def _secrets_ever(request: Request) -> list[Any]:
    found = list(secrets_of(request).values())
    if (schema := schemas.load(request.parameters)).has_secrets and request.current.number > 1:
        for revision in request.revisions.all():
            schema.map_secrets(revision.arguments, lambda path, value: found.append(value))
    return found


def _mask(path: Path) -> str:
    return f"[secret{''.join(f' {step}' for step in path if isinstance(step, int))}]"
