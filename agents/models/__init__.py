from agents.models.definitions import Assistant, AssistantVersion, Model, Provider
from agents.models.runs import ACTIVE, Run, RunStatus, Step

__all__ = ["ACTIVE", "Assistant", "AssistantVersion", "Model", "Provider", "Run", "RunStatus", "Step"]
