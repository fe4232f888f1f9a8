"""The file whose age a liveness probe reads."""

from app.base.settings import Settings


def touch_alive_file(settings: Settings) -> None:
    if settings.alive_file is not None:
        settings.alive_file.touch()
