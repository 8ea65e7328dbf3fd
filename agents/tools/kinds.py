"""The kinds of tool, by the name that a configuration gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents.tools import http, python
from agents.tools.specs import ToolSpec
from approvals.actions.settle import Result
from approvals.errors import InvalidInput
from approvals.models import Request, Tool

Settings = dict[str, Any]


@dataclass(frozen=True)
class ToolKind:
    spec: type[ToolSpec]
    normalise: Callable[[Settings, dict[str, Any]], dict[str, Any]] = lambda settings, arguments: arguments
    # It calls its third argument just before the effect, and raises NotDone if there surely was none.
    run: Callable[[Settings, Request, Callable[[], None]], Result] | None = None


KINDS = {
    "http": ToolKind(http.HttpSpec, http.normalise, http.run),
    "python": ToolKind(python.PythonSpec, python.normalise, python.run),
    "external": ToolKind(ToolSpec),
}


def kind_of(tool: Tool) -> ToolKind:
    return KINDS[tool.execution["kind"]]


def read_tool(values: Any) -> ToolSpec:
    kind = values.get("kind") if isinstance(values, dict) else "external"
    if not isinstance(kind, str) or kind not in KINDS:
        raise InvalidInput(f"kind: it must be one of {', '.join(KINDS)}.")
    return KINDS[kind].spec.read(values)


def normalise(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    return kind_of(tool).normalise(tool.execution, arguments)
