"""Saves providers, models, tools and assistants."""

from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agents.actions.budget import MOST_DOLLARS
from agents.memory.specs import MemorySpec, check_memory
from agents.models import Assistant, AssistantVersion, Model, Provider
from agents.providers import traffic
from agents.providers.names import by_any_name, model_named
from agents.retirement import embedding_provider, models_named_by, uses_of_model, uses_of_provider
from agents.tools import ask
from agents.tools.kinds import kind_of
from agents.tools.specs import Timeout, ToolSpec
from approvals.actions import configure
from approvals.actions.cancel import cancel_budget_requests
from approvals.actions.configure import Saved, Values, named, only_the_operator_changes
from approvals.actors import Actor
from approvals.addresses import placeholders
from approvals.arguments.schemas import load, property_names, schema_text
from approvals.errors import InvalidInput
from approvals.facts.specs import with_credentials
from approvals.inputs import Input, LongText, Name, Seconds, Storable, Variable, as_float, exact_number, suggestion
from approvals.models import Group, Tool
from approvals.outbound import check_url
from approvals.retirement import refuse_in_use, refuse_retired
from approvals.titles import named_values
from approvals.transactions import writing

_BEHAVIOUR = (
    "model",
    "strategy",
    "instructions",
    "tools",
    "max_steps",
    "claims_risk",
    "fallbacks",
    "summary_model",
    "temperature",
    "max_tokens",
    "context_messages",
    *("review_plan", "max_subtasks", "max_depth", "parallel", "retries", "planner", "critic", "memory"),
)
_STRATEGY_KEYS = {
    **dict.fromkeys(("review_plan", "max_subtasks", "planner"), ("plan", "fanout", "orchestrate")),
    **dict.fromkeys(("parallel", "retries"), ("fanout", "orchestrate")),
    "max_depth": ("plan",),
    "critic": ("orchestrate",),
}
_BUDGETS = ("run_budget", "daily_budget", "monthly_budget")
_KEY_SOURCES = ("api_key_env", "api_key_file")


Price = Annotated[Decimal, Field(ge=0, le=10_000, decimal_places=6), BeforeValidator(exact_number)]


Dollars = Annotated[Decimal, Field(gt=0, le=MOST_DOLLARS, decimal_places=6), BeforeValidator(exact_number)]
Temperature = Annotated[float, Field(ge=0, le=2), BeforeValidator(as_float)]
Count = Annotated[int, Field(gt=0, lt=2**31)]


def _absolute(path: str) -> str:
    if not Path(path).is_absolute():
        raise ValueError("it must be an absolute path, since the server may run in another folder")
    return path


class ProviderSpec(Input):
    name: Name
    base_url: Annotated[str, Field(max_length=2000), Storable, AfterValidator(str.strip), AfterValidator(check_url)]
    api_key_env: Variable | None = None
    api_key_file: Annotated[str, Field(max_length=1000), Storable, AfterValidator(_absolute)] | None = None
    stream: bool = True
    timeout: Timeout = 600
    idle_timeout: Timeout = 120
    rate: Annotated[Seconds, Field(ge=0.001, le=10**6)] | None = None
    burst: Annotated[int, Field(ge=1, le=10**6)] = 1
    concurrency: Count | None = None
    active: bool | None = None

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.api_key_env and self.api_key_file:
            raise ValueError("api_key_file: the key comes from a file or from api_key_env, not both")
        if self.burst > 1 and not self.rate:
            raise ValueError("burst: it needs a rate")
        return self


class ModelSpec(Input):
    name: Name
    provider: Name
    model: Annotated[str, Field(min_length=1, max_length=200), Storable]
    aliases: Annotated[list[Name], Field(max_length=20)] = Field(default_factory=list)
    context_tokens: Count | None = None
    input_price: Price = Decimal(0)
    cached_price: Price | None = None
    output_price: Price = Decimal(0)
    active: bool | None = None


class RoleSpec(Input):
    """Whatever it leaves out is the assistant's own."""

    model: Name | None = None
    temperature: Temperature | None = None
    max_tokens: Count | None = None
    instructions: LongText = ""

    def stored(self, key: str) -> Values:
        named = {"model": model_named(self.model, f"{key}.model").name} if self.model else {}
        return self.model_dump(exclude_defaults=True) | named


class AssistantSpec(Input):
    name: Name
    model: Name
    fallbacks: Annotated[list[Name], Field(max_length=10)] = Field(default_factory=list)
    summary_model: Name | None = None
    strategy: Literal["converse", "plan", "fanout", "orchestrate"] = "converse"
    instructions: LongText = ""
    tools: list[Name] = Field(default_factory=list)
    max_steps: Annotated[int, Field(ge=1, le=1000)] = 40
    claims_risk: bool = False
    temperature: Temperature | None = None
    max_tokens: Count | None = None
    context_messages: Annotated[Count, Field(ge=2)] | None = None
    review_plan: bool = False
    max_subtasks: Annotated[int, Field(ge=1, le=100)] = 20
    max_depth: Annotated[int, Field(ge=0, le=10)] = 5
    parallel: Annotated[int, Field(ge=1, le=100)] | None = None
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    planner: RoleSpec | None = None
    critic: RoleSpec | None = None
    memory: MemorySpec | None = None
    run_budget: Dollars | None = None
    daily_budget: Dollars | None = None
    monthly_budget: Dollars | None = None
    active: bool | None = None

    @model_validator(mode="after")
    def _keys_fit_its_strategy(self) -> Self:
        for key, strategies in _STRATEGY_KEYS.items():
            if self.strategy not in strategies and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key}: it needs `strategy:` {' or '.join(strategies)}")
        return self


def save_provider(spec: ProviderSpec, *, actor: Actor) -> Saved:
    values = spec.model_dump(exclude={"name"}) | {key: getattr(spec, key) or "" for key in _KEY_SOURCES}
    with writing("configure"):
        before = Provider.objects.filter(name=spec.name).values(*values).first()
        only_the_operator_changes(_where_its_key_goes(dict(before or {})), _where_its_key_goes(values), actor)
        provider, saved = configure.save(Provider, spec.name, values, actor=actor)
        if not provider.active:
            refuse_in_use(uses_of_provider(provider))
        if saved == "changed":
            traffic.start_afresh(provider)
        return saved


def _where_its_key_goes(provider: Values) -> Values:
    has_key = any(provider.get(key) for key in _KEY_SOURCES)
    return {key: provider[key] for key in ("base_url", *_KEY_SOURCES) if provider[key]} if has_key else {}


def save_model(spec: ModelSpec, *, actor: Actor) -> Saved:
    with writing("configure"):
        known = by_any_name()
        for key, name in [("name", spec.name), *(("aliases", alias) for alias in spec.aliases)]:
            if (other := known.get(name.casefold())) and other.name != spec.name:
                raise InvalidInput(f"{key}: {name} already stands for the model {other}. Letter case is ignored.")
        values = spec.model_dump(exclude={"name"}) | {"provider": named(Provider, spec.provider, "provider")}
        model, saved = configure.save(Model, spec.name, values, actor=actor)
        if model.active:
            refuse_retired("provider", model.provider)
        else:
            refuse_in_use(uses_of_model(model))
        return saved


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
        "facts": spec.lookups(),
    }
    _check_names(spec, property_names(load(parameters).parts_at(())))
    with writing("configure"):
        _guard_tool(spec, actor)
        values["group"] = named(Group, spec.group, "group") if spec.group else None
        saved = configure.save_tool(spec.name, values, actor=actor)
        if spec.group and Tool.objects.get(name=spec.name).active:
            refuse_retired("group", values["group"])
        return saved


def save_assistant(spec: AssistantSpec, *, actor: Actor) -> Saved:
    with writing("configure"):
        for name in spec.tools:
            if spec.tools.count(name) > 1:
                raise InvalidInput(f"tools: {name} is listed twice.")
            if name != ask.NAME and not kind_of(named(Tool, name, "tools")).run:
                raise InvalidInput(f"tools: {name} is external, so an assistant can't run it.")
        model, fallbacks = model_named(spec.model), [model_named(name, "fallbacks") for name in spec.fallbacks]
        if len({model, *fallbacks}) <= len(fallbacks):
            raise InvalidInput("fallbacks: each must be another model than those before it.")
        for each in (model, *fallbacks):
            if spec.max_tokens and each.context_tokens and spec.max_tokens >= each.context_tokens:
                raise InvalidInput(f"max_tokens: it leaves no room for a prompt in the context of {each}.")
        values: Values = spec.model_dump(exclude={"name"}) | {
            "model": model,
            "fallbacks": [each.name for each in fallbacks],
        }
        values["summary_model"] = model_named(spec.summary_model, "summary_model") if spec.summary_model else None
        values |= {key: role.stored(key) for key in ("planner", "critic") if (role := getattr(spec, key))}
        values["memory"] = spec.memory.stored() if spec.memory else None
        check_memory(
            Assistant.objects.filter(name=spec.name).values_list("memory", flat=True).first(), values["memory"], actor
        )
        budgets = Assistant.objects.filter(name=spec.name).values(*_BUDGETS).first()
        assistant, saved = configure.save(Assistant, spec.name, values, actor=actor, versioned=itemgetter(*_BEHAVIOUR))
        if assistant.active:
            _check_in_service(assistant)
        if budgets and budgets != {key: values[key] for key in _BUDGETS}:
            cancel_budget_requests(spec.name, actor=actor)
        behaviour = {key: values[key] for key in _BEHAVIOUR}
        AssistantVersion.objects.get_or_create(assistant=assistant, version=assistant.version, defaults=behaviour)
        return saved


def _check_in_service(assistant: Assistant) -> None:
    for key, name in models_named_by(assistant):
        refuse_retired(key, named(Model, name, key))
    if provider := embedding_provider(assistant):
        refuse_retired("memory", named(Provider, provider, "memory"))


def _check_names(spec: ToolSpec, parameters: list[str]) -> None:
    facts = [f"facts.{name}" for name in spec.facts]
    used = [("title", name) for name in named_values(spec.title)]
    used += [(f"facts.{fact}.url", name) for fact, lookup in spec.facts.items() for name in placeholders(lookup.url)]
    for key, name in used:
        known, what = (facts, "facts") if key == "title" and name.startswith("facts.") else (parameters, "parameters")
        if name not in known and (known or what == "facts"):
            raise InvalidInput(f"{key}: {{{name}}} is not one of the tool's {what}{suggestion(name, known)}.")


def _guard_tool(spec: ToolSpec, actor: Actor) -> None:
    tool = Tool.objects.filter(name=spec.name).first()
    before = kind_of(tool).spec.protected(tool.execution) | {"facts": with_credentials(tool.facts)} if tool else {}
    after = spec.protected(spec.execution()) | {"facts": with_credentials(spec.lookups())}
    only_the_operator_changes({"facts": {}} | before, after, actor)
