"""Serve: a page for phones, and the same as a JSON API."""

import io
import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from manifests.schemas import CROPS, PHOTOS
from pipeline.console import console, counted, say
from pipeline.interrupts import termination_interrupts
from pipeline.predicting.answers import SURE, check_sure
from pipeline.predicting.model import open_model
from pipeline.serving.address import LOOPBACK, choose_token, is_loopback, links, listen
from pipeline.workspace import WorkspaceLike, open_workspace


@dataclass(frozen=True)
class ServeResult:
    model: str
    photos: int
    sightings: int

    def summary(self) -> str:
        sent = f" Awaiting review: {counted(self.sightings, 'sighting')}." if self.sightings else ""
        return f"serve: answered {counted(self.photos, 'photo')} with {self.model}.{sent}"


def serve(
    *,
    workspace: WorkspaceLike = None,
    run: str | None = None,
    model: str | Path | None = None,
    detector: str | Path | None = None,
    sure: float = SURE,
    whole: bool = False,
    quick: bool = False,
    host: str = LOOPBACK,
    port: int | None = None,
    token: str | None = None,
    sightings: bool = True,
    meanwhile: Callable[[str], object] | None = None,
) -> ServeResult:
    """Answers until it is interrupted; or calls `meanwhile` with its link, and ends when that returns.

    Any host but loopback gets a token. An exported `model` takes sightings only if `workspace` is given too.
    """
    check_sure(sure)
    token = choose_token(host, token if token is not None else os.environ.get("PIPELINE_TOKEN") or None)
    root = None
    if sightings and (model is None or workspace is not None):
        with open_workspace(workspace, lock=False) as ws:
            root = ws.root
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        addresses = links(address, port, token)
        opened = open_model(workspace, run, model).choosing(detector, quick)

        from pipeline.predicting.predictor import Predictor
        from pipeline.serving.desk import Desk
        from pipeline.serving.server import answering

        predictor = Predictor(opened, sure=sure, whole=whole)
        predictor.warm_up()
        with closing(Desk(predictor, root)) as desk, answering(desk, listener, token) as stop:
            if meanwhile:
                meanwhile(addresses[0])
            else:
                with suppress(KeyboardInterrupt), termination_interrupts():
                    _announce(opened.name, addresses, host, token)
                    while not stop.wait(1):  # on Windows, an endless wait cannot be interrupted
                        pass
    if desk.sighted:
        with open_workspace(root, lock=False) as ws:
            ws.emit(PHOTOS, CROPS)
    result = ServeResult(opened.name, desk.answered, len(desk.sighted))
    say(result.summary())
    return result


def _announce(name: str, addresses: list[str], host: str, token: str | None) -> None:
    if token:
        import segno

        segno.make(addresses[0], micro=False).terminal(code := io.StringIO(), compact=True, border=2)
        for line in code.getvalue().splitlines():  # in set colours, or a light terminal would show it inverted
            console.print(line, style="bright_white on black")
    say(f"Serving {name} at {' or '.join(addresses)}")
    if is_loopback(host):
        say("Only this computer can reach it. For a phone on the same network, add --host 0.0.0.0.")
    else:
        say("Scan the code with a phone on the same network. Whoever has the link can use the page, over plain HTTP.")
    say("The API is described at /docs. Ctrl-C ends it.")
