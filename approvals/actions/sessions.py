"""A session begins and ends together with its entry. The user's sockets close on that entry."""

from collections.abc import Iterator
from contextlib import contextmanager

from approvals.actions.people import subject_of
from approvals.actors import Actor, Via
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.models import User
from approvals.transactions import writing


@contextmanager
def changing_session(user: User, action: Action) -> Iterator[None]:
    with writing("session"):
        yield
        record(action, actor=Actor.of(user, Via.BROWSER), subject=subject_of(user))
