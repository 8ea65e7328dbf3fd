"""One request's whole record, on a page that can be printed."""

import json
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.safestring import SafeString

from approvals import canonical
from approvals.access import visible_request
from approvals.arguments.secrets import blotted_plan, blotter, shown_json
from approvals.audit.format import entry_hash, header_of, salted_digest
from approvals.audit.sentences import sentence
from approvals.audit.vocabulary import Action
from approvals.desk.detail import with_its_run
from approvals.desk.facts import ShownFact, each_fact
from approvals.desk.known import laid_out_result
from approvals.desk.values import Layout
from approvals.models import AuditEntry, AuditHead, Decision, Kind, Request, Revision, Role, RuleVersion
from approvals.views.pages import page, viewer

_DECIDING = (Action.VOTED, Action.APPROVED, Action.REJECTED, Action.ANSWERED)


@dataclass(frozen=True)
class ShownRevision:
    revision: Revision
    arguments: SafeString
    exact: SafeString
    is_as_logged: bool | None  # None once it has been erased
    tool_version: int | None
    facts: list[ShownFact]
    rules: list[tuple[Any, RuleVersion | None]]
    votes: list[Decision]


@page(Role.AUDITOR, Role.REVIEWER)
def evidence(request: HttpRequest, request_id: UUID) -> HttpResponse:
    item, log = visible_request(viewer(request), request_id), str(AuditHead.objects.get().log)
    entries = list(AuditEntry.objects.filter(request=item.pk).order_by("seq"))
    checkpoints = AuditEntry.objects.filter(action=Action.CHECKPOINT, seq__gt=item.changed_seq)
    blot = blotter(with_its_run(item))
    context = {
        "item": item,
        "title": [*map(blot, item.title)],
        "log": log,
        "summary": Layout().text(blot(item.summary)) if item.summary else None,
        "revisions": [_shown(item, revision, entries) for revision in item.revisions.select_related("editor")],
        "result": laid_out_result(item, Layout(whole=reverse("whole_result", args=[item.pk])), blot),
        "entries": [(e, sentence(e.action, e.actor, e.subject, e.details), _is_intact(e, log)) for e in entries],
        "checkpoint": checkpoints.order_by("seq").first(),
    }
    return render(request, "approvals/evidence.html", context)


def _shown(item: Request, revision: Revision, entries: list[AuditEntry]) -> ShownRevision:
    text = shown_json(item, revision.arguments_json) if revision.arguments_json else "{}"
    arguments = blotted_plan(item, canonical.loads(text))
    its_entries = [entry for entry in entries if entry.revision == revision.number]
    votes = list(revision.decisions.order_by("pk"))
    return ShownRevision(
        revision=revision,
        arguments=Layout().arguments(arguments),
        exact=Layout().code(canonical.dumps(arguments) if item.kind == Kind.PLAN else text),
        is_as_logged=_is_as_logged(item, revision, text, votes, its_entries),
        tool_version=_details(its_entries[0]).get("tool_version") if its_entries else None,
        facts=each_fact(item, revision.facts),
        rules=_rules_that_matched(revision),
        votes=votes,
    )


def _is_as_logged(
    item: Request, revision: Revision, arguments_json: str, votes: list[Decision], its_entries: list[AuditEntry]
) -> bool | None:
    deciders = {entry.actor for entry in its_entries if entry.action in _DECIDING}
    if not its_entries or any(vote.actor not in deciders for vote in votes):
        return False
    if item.erased_at and not its_entries[0].details:
        return None
    logged = _details(its_entries[0])
    stored = {"arguments_json": arguments_json, "facts_json": revision.facts_json or None, "rules": revision.matches}
    return all(logged.get(key) == value for key, value in stored.items())


def _rules_that_matched(revision: Revision) -> list[tuple[Any, RuleVersion | None]]:
    versions = RuleVersion.objects.filter(rule__name__in=[match["rule"] for match in revision.matches])
    known = {(each.rule.name, each.version): each for each in versions.select_related("rule")}
    return [(match, known.get((match["rule"], match["version"]))) for match in revision.matches]


def _details(entry: AuditEntry) -> dict[str, Any]:
    try:
        return dict(json.loads(entry.details))
    except (TypeError, ValueError):
        return {}


def _is_intact(entry: AuditEntry, log: str) -> bool:
    has_its_details = not entry.details or salted_digest(entry.salt, entry.details) == entry.details_digest
    return has_its_details and entry_hash(header_of(entry, log)) == entry.hash
