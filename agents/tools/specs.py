"""What every kind of tool has in its configuration."""

from typing import Annotated, Any

from pydantic import Field

from approvals.inputs import Input, Name, RiskName, Seconds, Storable, Text, ToolName

Timeout = Annotated[Seconds, Field(le=3600)]
# What providers accept as a function's name.
HostedName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class ToolSpec(Input):
    """By itself, a tool that outside agents run: Sayso holds only its schema and its risk."""

    unenforced = ("facts",)

    name: ToolName
    kind: str
    title: Annotated[str, Field(max_length=200), Storable] = ""
    description: Text = ""
    risk: RiskName = "medium"
    group: Name | None = None
    read_only: bool = False
    repeatable: bool = False
    active: bool | None = None
    parameters: dict[str, Any] | None = None

    def execution(self) -> dict[str, Any]:
        """The settings of this kind of tool, as they are stored."""
        return self.model_dump(mode="json", exclude=set(ToolSpec.model_fields) - {"kind"})

    def arguments_schema(self) -> dict[str, Any]:
        return self.parameters or {"type": "object"}

    def told_description(self) -> str:
        return self.description

    @classmethod
    def protected(cls, execution: dict[str, Any]) -> dict[str, Any]:
        """The settings that no page may set or change, because they reach the server's code or secrets."""
        return {}
