"""Saves tools and rules, and gives other configuration the same way to be saved and recorded."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Annotated, Any, Literal, TypeVar

from django.db.models import Model
from pydantic import Field

from approvals import canonical
from approvals.access import acting_user
from approvals.actors import OPERATOR, Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.inputs import Input, Name, Text
from approvals.models import Role, Rule, Tool
from approvals.rules.expressions import compile_expression
from approvals.transactions import writing

Configured = TypeVar("Configured", bound=Model)
Saved = Literal["created", "changed", "unchanged"]
Values = dict[str, Any]


class RuleSpec(Input):
    unenforced = ("limit", "approvals", "group", "independent")

    name: Name
    when: Annotated[Text, Field(min_length=1)]
    then: Literal["allow", "review", "deny"]
    active: bool | None = None


def save_rule(spec: RuleSpec, *, actor: Actor) -> Saved:
    compile_expression(spec.when)
    values = {"when": spec.when, "then": spec.then, "active": spec.active}
    return save(Rule, spec.name, values, actor=actor, versioned=itemgetter("when", "then"))[1]


def save_tool(name: str, values: Values, *, actor: Actor, mask: Callable[[Values], Values]) -> Saved:
    return save(Tool, name, values, actor=actor, versioned=_effect_of_a_call, mask=mask)[1]


def _effect_of_a_call(tool: Values) -> object:
    """A new version sends approved calls back for review, so neither a description nor an order of keys makes one."""
    return (
        canonical.fingerprint(canonical.loads(tool["parameters"])),
        tool["read_only"],
        tool["repeatable"],
        tool["execution"],
    )


def save(
    model: type[Configured],
    name: str,
    values: Values,
    *,
    actor: Actor,
    versioned: Callable[[Values], object] = lambda values: None,
    mask: Callable[[Values], Values] = dict,
) -> tuple[Configured, Saved]:
    """Creates or updates the object of that name. Its version grows when what `versioned` picks has changed.

    `active` as None is left as it is, so that applying a file again never turns on what an admin turned off.
    """
    values = {key: value for key, value in values.items() if key != "active" or value is not None}
    with writing("configure"):
        require_admin(actor)
        existing = model._default_manager.filter(name=name).first()
        before = {key: getattr(existing, key) for key in values} if existing else None
        if existing and before == values:
            return existing, "unchanged"
        if before and existing and versioned(before) != versioned(values):
            before["version"] = existing.serializable_value("version")
            values["version"] = before["version"] + 1
        saved = existing or model(name=name)
        for key, value in values.items():
            setattr(saved, key, value)
        saved.save()
        subject = f"{model._meta.verbose_name}:{name}"
        return saved, record_change(subject, before and mask(before), mask(values), actor=actor)


def require_admin(actor: Actor) -> None:
    if actor is not OPERATOR:
        acting_user(actor, Role.ADMIN)


def record_change(subject: str, before: Mapping[str, Any] | None, after: Mapping[str, Any], *, actor: Actor) -> Saved:
    action = Action.CREATED if before is None else Action.CHANGED
    record(action, actor=actor, subject=subject, details={"before": before, "after": after})
    return "created" if before is None else "changed"
