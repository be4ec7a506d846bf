"""Serves FiftyOne's App on loopback, and saves each edit to the catalog before the App hears that it is done."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import fiftyone as fo
from fiftyone.core.state import build_color_scheme
from filelock import FileLock, Timeout
from hypercorn.asyncio import serve as serve_asgi
from hypercorn.config import Config
from starlette.datastructures import QueryParams
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.reviewing.app.desk import Desk
from pipeline.reviewing.app.mongo import LOOPBACK, database, free_port
from pipeline.reviewing.app.panel import ARRANGEMENT, save_arrangement
from pipeline.reviewing.app.pictures import drawn_picture
from pipeline.reviewing.queue import Selection
from taxonomy.errors import UserError

USUAL_PORT = 5151
EDITING_ROUTES = ("/tag", "/dataset/", "/operators/execute")
POLL_SECONDS = 1  # for edits that bypass the App, such as tags set from Python
HANDOVER_SECONDS = 10  # the App of a killed command needs a moment to save and end

Tell = Callable[..., None]


def serve(root: Path, selection: Selection, reviewer: str, port: int | None, stop: threading.Event, tell: Tell) -> None:
    try:
        lock = FileLock(root / ".review.lock").acquire(timeout=HANDOVER_SECONDS)
    except Timeout:
        raise UserError(f"Another `pipeline review` has the App open on {root}. Use that one, or end it.") from None
    with lock, database(fo.config.database_uri, root / "cache" / "review" / "mongodb") as uri:
        fo.config.database_uri = os.environ["FIFTYONE_DATABASE_URI"] = uri
        with closing(Desk(root, selection, reviewer, lambda notice: tell(notice=notice))) as desk:
            chosen = free_port(port) if port else free_port(USUAL_PORT) or free_port()
            if not chosen:
                raise UserError(f"Port {port} is in use. Choose another with --port.")
            # Not asyncio.run, which would wait for the event streams of open browser tabs.
            asyncio.new_event_loop().run_until_complete(_serve(desk, chosen, stop, tell))


async def _serve(desk: Desk, port: int, stop: threading.Event, tell: Tell) -> None:
    from fiftyone.server.app import app
    from fiftyone.server.events import get_state, set_port

    dataset = desk.mirror.dataset

    async def until_stopped() -> None:  # hypercorn calls this once it is listening
        tell(
            url=f"http://{LOOPBACK}:{port}/datasets/{dataset.name}?view={desk.mirror.first_view}&workspace={ARRANGEMENT}"
        )
        while not await asyncio.to_thread(stop.wait, POLL_SECONDS):
            await asyncio.to_thread(desk.collect_edits)

    set_port(port)
    state = get_state()
    state.dataset, state.spaces = dataset, save_arrangement(dataset)
    state.color_scheme = build_color_scheme(None, dataset, state.config)
    config = Config()
    config.bind, config.graceful_timeout = [f"{LOOPBACK}:{port}"], 0.2
    # The App serves any file that it is asked for, so a page that points its own host name here is turned away.
    guarded = TrustedHostMiddleware(Front(app, desk, tell), [LOOPBACK, "localhost"])
    await serve_asgi(guarded, config, shutdown_trigger=until_stopped)  # type: ignore[arg-type]


class Front:
    """Stands before FiftyOne's server."""

    def __init__(self, app: ASGIApp, desk: Desk, tell: Tell) -> None:
        self._app, self._desk, self._tell = app, desk, tell
        self._tabs = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def save_then_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                await asyncio.to_thread(self._desk.collect_edits)
            await send(message)

        path = scope.get("path", "")
        if path == "/media":
            wanted = Path(QueryParams(scope["query_string"]).get("filepath", ""))
            if picture := await asyncio.to_thread(drawn_picture, self._desk.root, wanted):
                return await Response(picture, media_type="image/jpeg")(scope, receive, send)
        if path == "/events":  # each open tab holds one such stream
            self._count_tabs(1)
            try:
                return await self._app(scope, receive, send)
            finally:
                self._count_tabs(-1)
        edits = path.startswith(EDITING_ROUTES) and scope["method"] != "GET"
        return await self._app(scope, receive, save_then_send if edits else send)

    def _count_tabs(self, more: int) -> None:
        self._tabs += more
        self._tell(browser=self._tabs > 0)
