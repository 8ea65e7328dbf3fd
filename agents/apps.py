from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"
    verbose_name = "Assistants"

    def ready(self) -> None:
        from agents.actions.wake import on_status_changed
        from agents.tools.kinds import normalise
        from approvals.arguments.calls import normalisers
        from approvals.signals import status_changed

        status_changed.connect(on_status_changed)
        normalisers.append(normalise)
