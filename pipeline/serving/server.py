"""Runs the application in a thread of its own, so that a notebook's event loop is left alone."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from hypercorn.asyncio import serve
from hypercorn.config import Config

from pipeline.serving.app import make_app
from pipeline.serving.desk import Desk
from pipeline.serving.guard import Guard


@contextmanager
def answering(desk: Desk, listener: socket.socket, token: str | None) -> Iterator[threading.Event]:
    """Takes the socket over. Yields the event that ends the server, which is also set if it fails."""
    app, stop = Guard(make_app(desk), token, listener.getsockname()[1]), threading.Event()
    config = Config()
    config.bind, config.loglevel, config.include_server_header = [f"fd://{listener.detach()}"], "WARNING", False
    config.graceful_timeout, config.read_timeout, config.keep_alive_timeout = 2, 300, 75

    async def until_stopped() -> None:
        await asyncio.to_thread(stop.wait)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, serve(app, config, shutdown_trigger=until_stopped))  # type: ignore[arg-type]
        running.add_done_callback(lambda _: stop.set())
        try:
            yield stop
        finally:
            stop.set()
            running.result()
