"""The option of the stages that can run on a cluster."""

from typing import Annotated

import typer

RayOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over the Ray cluster at HOST:PORT, which shares your disk."),
]
