"""The words of a message to people. They are made when it is sent, so nothing stale or secret waits in the outbox."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils import timezone

from approvals import limits
from approvals.audit.vocabulary import Action
from approvals.desk.listing import by_urgency, for_rows
from approvals.in_force import in_force
from approvals.links import absolute, invitation_url, reset_url
from approvals.models import Delivery, Destination, Kind, Request, SignInLink, User
from approvals.notifications.concern import concerns
from approvals.notifications.defang import defanged
from approvals.notifications.outbox import DIGEST_ITEMS
from approvals.text import shortened

_LISTED = 20
_HEADINGS: dict[str, str] = {
    Action.REMINDED: "Still waiting",
    Action.ESCALATED: "Escalated to you",
    Action.HANDED_OVER: "Handed to you",
    Action.UNKNOWN: "Did this happen?",
}


@dataclass(frozen=True)
class Message:
    subject: str
    body: str


def message_for(delivery: Delivery, recipient: User | Destination) -> Message | None:
    """None if there is no longer anything to say."""
    if delivery.kind == Delivery.Kind.TEST:
        return Message("A test from Sayso", f"This destination works.\n{absolute(reverse('queue'))}")
    if delivery.kind == Delivery.Kind.REQUESTS:
        return _digest(delivery.items, recipient)
    assert isinstance(recipient, User)
    if recipient.oidc:
        return None
    return _invitation(recipient) if delivery.kind == Delivery.Kind.INVITATION else _reset(recipient)


def _digest(items: dict[str, str], recipient: User | Destination) -> Message | None:
    if isinstance(recipient, User) and not recipient.wants_email:
        return None
    today, found = in_force(), []
    for request in by_urgency(for_rows(Request.objects.filter(pk__in=items))):
        reasons = (items[str(request.pk)], Action.PROPOSED)  # a hand-over may have ended, while the request still waits
        if reason := next((reason for reason in reasons if concerns(recipient, request, reason, today)), None):
            found.append((request, reason))
    if not found:
        return None
    paragraphs = [_paragraph(request, reason) for request, reason in found[:_LISTED]]
    if len(found) == 1:
        return Message(shortened(_headline(*found[0]), 200), paragraphs[0])
    count = f"{len(found):,}" + (" or more" if len(items) >= DIGEST_ITEMS else "")
    rest = f"And {len(found) - _LISTED:,} more in the queue" if found[_LISTED:] else "The queue"
    return Message(f"{count} requests need a person", "\n\n".join([*paragraphs, f"{rest}: {absolute('/')}"]))


def _headline(request: Request, reason: str) -> str:
    usual = "To approve" if request.kind == Kind.ACTION else "To answer"
    # A title that is only the requester's summary doesn't say what would run.
    tool = f" ({request.tool})" if request.tool and not request.title[0] else ""
    return f"{_HEADINGS.get(reason, usual)}: {defanged(request.plain_title + tool)}".replace("?:", "?", 1)


def _paragraph(request: Request, reason: str) -> str:
    asker = f"{request.assistant}, for {request.requester}" if request.assistant else str(request.requester)
    facts = [f"From {defanged(asker)}.", f"{request.get_risk_display()} risk." if request.kind == Kind.ACTION else ""]
    facts += [] if reason == Action.UNKNOWN else [f"Expires {request.expires_at:%Y-%m-%d %H:%M} UTC."]
    lines = [_headline(request, reason), " ".join(filter(None, facts))]
    if reason == Action.HANDED_OVER and request.handover_note:
        lines.append(f"{defanged(request.handed_by)} writes: {defanged(request.handover_note[:500])}")
    return "\n".join([*lines, absolute(request.get_absolute_url())])


def _invitation(user: User) -> Message | None:
    links = SignInLink.objects.filter(user=user, used_at=None, expires_at__gt=timezone.now()).exclude(seed="")
    if (link := links.last()) is None:
        return None
    body = (
        f"You have been invited to Sayso, where people approve what AI agents are about to do.\n"
        f"Your username is {user.username}. Choose a password here, by {link.expires_at:%Y-%m-%d %H:%M} UTC:\n\n"
    )
    return Message("Your invitation to Sayso", body + invitation_url(link.seed))


def _reset(user: User) -> Message:
    minutes = limits.RESET_LINK_LASTS.total_seconds() / 60
    body = (
        f"Someone asked to reset the Sayso password of {user.username}. If it wasn't you, do nothing.\n"
        f"This link works once, within {minutes:.0f} minutes:\n\n"
    )
    return Message("Reset your Sayso password", body + reset_url(user))
