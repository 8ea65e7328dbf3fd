from django.apps import AppConfig


class SaysoConfig(AppConfig):
    name = "sayso"

    def ready(self) -> None:
        from sayso.celery import new_app

        new_app().set_default()  # the app that every thread sends wake-ups through
