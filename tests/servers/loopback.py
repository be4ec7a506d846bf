"""A real HTTP server on a free loopback port, which answers from a table of routes and logs each request."""

import json
import ssl
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Request:
    path: str
    lists: dict  # every value of each parameter
    headers: dict
    client: tuple  # the same for all requests on one connection
    at: float = field(default_factory=time.monotonic)

    @property
    def query(self):
        return {key: values[-1] for key, values in self.lists.items()}


@dataclass
class Reply:
    body: object = b""  # bytes, text, or anything that JSON can hold
    status: int = 200
    headers: dict = field(default_factory=dict)
    raw: object = None  # instead of the above: pieces of bytes, headers included, sent as they are yielded


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class Loopback:
    """A route is a path, or a prefix that ends in '*'. Its value is a Reply or a body, or a function that gives one."""

    def __init__(self, certificate=None):
        self.routes, self.requests = {}, []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                parts = urlsplit(self.path)
                request = Request(unquote(parts.path), parse_qs(parts.query), dict(self.headers), self.client_address)
                outer.requests.append(request)
                reply = outer.answer(request)
                if reply.raw is not None:
                    self.close_connection = True
                    for piece in reply.raw:
                        self.wfile.write(piece)
                    return
                body = reply.body if isinstance(reply.body, bytes | str) else json.dumps(reply.body)
                body = body.encode() if isinstance(body, str) else body
                self.send_response(reply.status)
                for name, value in {"Content-Length": len(body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        found = self.routes.get(request.path)
        if found is None:
            prefixes = [route for route in self.routes if route.endswith("*") and request.path.startswith(route[:-1])]
            found = self.routes[max(prefixes, key=len)] if prefixes else Reply("Not found", 404)
        reply = found(request) if callable(found) else found
        return reply if isinstance(reply, Reply) else Reply(reply)

    def asked(self, prefix=""):
        return [request for request in self.requests if request.path.startswith(prefix)]
