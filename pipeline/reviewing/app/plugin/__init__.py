"""The entry point that FiftyOne looks for."""

from typing import Any

from pipeline.reviewing.app.operators import BUTTONS
from pipeline.reviewing.app.panel import Decide


def register(plugin: Any) -> None:
    for part in (*BUTTONS, Decide):
        plugin.register(part)
