from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "apps.schedules"

    def ready(self) -> None:
        from apps.assistant import tools
        from apps.schedules import follow_ups

        tools.register(follow_ups.TOOL)
