"""Stands before the application: says who may ask and how much they may send, before any of it is read."""

import re
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serving.address import is_loopback

UPLOAD_PATH = "/api/predict"
MOST_BYTES = 50_000_000  # of a photo
SMALL_BODY = 64_000  # of any other request, and of the form around a photo
MOST_UPLOADS = 64  # at once, counting those that wait for the model
COOKIE_SECONDS = 30 * 86400
HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store"}
POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
DOCS_POLICY = f"{POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"  # as Swagger UI needs


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, port: int) -> None:
        self._app, self._token, self._uploads = app, token, 0
        # A browser shares cookies among the ports of a host, and another port may serve another model.
        self._token_cookie, self._visitor_cookie = f"pipeline-token-{port}", f"pipeline-visitor-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, uploading = Request(scope), scope["path"] == UPLOAD_PATH
        known = re.fullmatch(r"[\w-]{22}", request.cookies.get(self._visitor_cookie, ""), re.ASCII)
        scope["visitor"] = known[0] if known else secrets.token_urlsafe(16)
        allowed, received = SMALL_BODY + MOST_BYTES * uploading, 0
        too_large = (
            f"The photo is over the limit of {MOST_BYTES / 1e6:g} MB." if uploading else "The request is too large."
        )

        async def receive_within_limit() -> Message:  # for a body that does not state its length
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > allowed:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = DOCS_POLICY if scope["path"] == "/docs" else POLICY
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                if not known and message["status"] < 400:
                    headers.append("Set-Cookie", _cookie(self._visitor_cookie, scope["visitor"]))
            await send(message)

        answer = self._turn_away(request)
        if not answer and int(request.headers.get("content-length", 0)) > allowed:
            answer = _refusal(413, too_large)
        if not answer and uploading and self._uploads >= MOST_UPLOADS:
            answer = _refusal(503, "Too many photos are waiting. Try again in a moment.", {"Retry-After": "5"})
        self._uploads += uploading
        try:
            await (answer or self._app)(scope, receive_within_limit, send_with_headers)
        finally:
            self._uploads -= uploading

    def _turn_away(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        # A page elsewhere can point its own name at this machine, and would then count as the same origin.
        if not self._token and not is_loopback(_host_name(host)):
            return _refusal(403, "This server answers only to localhost. For other names, start it with --token.")
        visiting = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not visiting
        if foreign or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "Requests from other web pages are refused.")
        if not self._token:
            return None
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            # The token moves to a cookie, out of the address bar.
            return RedirectResponse("/", 303, {"Set-Cookie": _cookie(self._token_cookie, self._token)})
        bearer = headers.get("authorization", "").rpartition(" ")[2]
        if self._is_token(bearer) or self._is_token(request.cookies.get(self._token_cookie)):
            return None
        remedy = "Open the link that `pipeline serve` printed, or send its token as 'Authorization: Bearer TOKEN'."
        return _refusal(401, f"This server needs its token. {remedy}", {"WWW-Authenticate": "Bearer"})

    def _is_token(self, text: str | None) -> bool:
        return bool(text and self._token and secrets.compare_digest(text.encode(), self._token.encode()))


def _host_name(header: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname
    return None


def _cookie(name: str, value: str) -> str:
    return f"{name}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax"


def _refusal(status: int, reason: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": reason}, status, headers)
