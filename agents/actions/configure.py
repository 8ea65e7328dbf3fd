"""Saves providers, models, tools and assistants."""

from decimal import Decimal
from operator import itemgetter
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from agents.models import Assistant, AssistantVersion, Model, Provider
from agents.tools import ask
from agents.tools.kinds import KINDS, kind_of
from agents.tools.specs import ToolSpec
from approvals.actions import configure
from approvals.actions.configure import Saved, Values, named, only_the_operator_changes
from approvals.actors import Actor
from approvals.arguments.schemas import load, property_names, schema_text
from approvals.errors import InvalidInput
from approvals.inputs import Input, LongText, Name, Storable, Variable, exact_number, suggestion
from approvals.models import Group, Tool
from approvals.outbound import check_url
from approvals.text import MASK
from approvals.titles import named_arguments
from approvals.transactions import writing

_BEHAVIOUR = ("model", "strategy", "instructions", "tools", "max_steps", "claims_risk")


Price = Annotated[Decimal, Field(ge=0, le=10_000, decimal_places=6), BeforeValidator(exact_number)]


class ProviderSpec(Input):
    name: Name
    base_url: Annotated[str, Field(max_length=2000), Storable, AfterValidator(check_url)]
    api_key_env: Variable | None = None


class ModelSpec(Input):
    name: Name
    provider: Name
    model: Annotated[str, Field(min_length=1, max_length=200), Storable]
    context_tokens: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    input_price: Price = Decimal(0)
    output_price: Price = Decimal(0)


class AssistantSpec(Input):
    name: Name
    model: Name
    strategy: Literal["converse"] = "converse"
    instructions: LongText = ""
    tools: list[Name] = Field(default_factory=list)
    max_steps: Annotated[int, Field(ge=1, le=1000)] = 40
    claims_risk: bool = False
    active: bool | None = None


def save_provider(spec: ProviderSpec, *, actor: Actor) -> Saved:
    values = {"base_url": spec.base_url, "api_key_env": spec.api_key_env or ""}
    with writing("configure"):
        before = Provider.objects.filter(name=spec.name).exclude(api_key_env="").values(*values).first()
        only_the_operator_changes(dict(before or {}), values if spec.api_key_env else {}, actor)
        return configure.save(Provider, spec.name, values, actor=actor)[1]


def save_model(spec: ModelSpec, *, actor: Actor) -> Saved:
    with writing("configure"):
        values = spec.model_dump(exclude={"name"}) | {"provider": named(Provider, spec.provider, "provider")}
        return configure.save(Model, spec.name, values, actor=actor)[1]


def save_tool(spec: ToolSpec, *, actor: Actor) -> Saved:
    if spec.name == ask.NAME:
        raise InvalidInput(f"name: {ask.NAME} is built in. List it among an assistant's tools.")
    execution = spec.execution()
    _guard_tool(spec, actor)  # before anything is imported
    parameters = schema_text(spec.arguments_schema(), trusted=True)
    values = spec.model_dump(include={"title", "risk", "read_only", "repeatable", "active"}) | {
        "description": spec.told_description(),
        "parameters": parameters,
        "execution": execution,
    }
    known = property_names(load(parameters).parts_at(()))
    if unknown := [name for name in named_arguments(spec.title) if known and name not in known]:
        raise InvalidInput(
            f"title: {{{unknown[0]}}} is not one of the tool's parameters{suggestion(unknown[0], known)}."
        )
    with writing("configure"):
        _guard_tool(spec, actor)
        values["group"] = named(Group, spec.group, "group") if spec.group else None
        return configure.save_tool(spec.name, values, actor=actor, mask=without_header_values)


def save_assistant(spec: AssistantSpec, *, actor: Actor) -> Saved:
    with writing("configure"):
        for name in spec.tools:
            if spec.tools.count(name) > 1:
                raise InvalidInput(f"tools: {name} is listed twice.")
            if name != ask.NAME and not kind_of(named(Tool, name, "tools")).run:
                raise InvalidInput(f"tools: {name} is external, so an assistant can't run it.")
        values = spec.model_dump(exclude={"name"}) | {"model": named(Model, spec.model, "model")}
        assistant, saved = configure.save(Assistant, spec.name, values, actor=actor, versioned=itemgetter(*_BEHAVIOUR))
        behaviour = {key: values[key] for key in _BEHAVIOUR}
        AssistantVersion.objects.get_or_create(assistant=assistant, version=assistant.version, defaults=behaviour)
        return saved


def _guard_tool(spec: ToolSpec, actor: Actor) -> None:
    tool = Tool.objects.filter(name=spec.name).first()
    before = kind_of(tool).spec.protected(tool.execution) if tool else {}
    only_the_operator_changes(before, KINDS[spec.kind].spec.protected(spec.execution()), actor)


def without_header_values(values: Values) -> Values:
    headers = values["execution"].get("headers")
    if not headers:
        return values
    masked = {name: MASK if isinstance(value, str) else value for name, value in headers.items()}
    return values | {"execution": values["execution"] | {"headers": masked}}
