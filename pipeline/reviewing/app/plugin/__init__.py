"""The entry point that FiftyOne looks for."""

from typing import Any

from pipeline.reviewing.app.operators import BUTTONS


def register(plugin: Any) -> None:
    for button in BUTTONS:
        plugin.register(button)
