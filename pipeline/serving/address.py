"""Where the server listens, whether that takes a token, and the links that lead to it."""

import errno
import re
import secrets
import socket
from contextlib import suppress
from ipaddress import ip_address

from taxonomy.errors import UserError

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8000
SHORTEST_TOKEN = 16


def is_loopback(host: str | None) -> bool:
    """By its spelling alone: whoever owns any other name can point it at this machine."""
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def choose_token(host: str, given: str | None) -> str | None:
    """Only loopback goes without one."""
    if given is None:
        return None if is_loopback(host) else secrets.token_urlsafe(SHORTEST_TOKEN)
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{{SHORTEST_TOKEN},200}}", given):
        raise UserError(f"A token has {SHORTEST_TOKEN} to 200 letters, digits, dashes and underscores, and no more.")
    return given


def listen(host: str, port: int | None) -> socket.socket:
    """With no port, the usual one or else any free one."""
    if port is None:
        with suppress(UserError):
            return listen(host, USUAL_PORT)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port or 0), family=family)
    except (OSError, OverflowError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(f"Port {port} is in use. Choose another with --port.") from error
        raise UserError(f"Cannot listen there ({error}). Check --host and --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def links(address: str, port: int, token: str | None) -> list[str]:
    """For 0.0.0.0, one for each of this machine's networks; first those that look like a home's or a hotspot's."""
    import psutil

    hosts = [address]
    if (listening := ip_address(address)).is_unspecified:
        family, own = (socket.AF_INET, LOOPBACK) if listening.version == 4 else (socket.AF_INET6, "::1")
        running = {name for name, state in psutil.net_if_stats().items() if state.isup}
        cards = (each for name, card in psutil.net_if_addrs().items() if name in running for each in card)
        found = [ip_address(each.address) for each in cards if each.family == family]
        hosts = [str(each) for each in found if not (each.is_loopback or each.is_link_local)] or [own]
        hosts.sort(key=lambda host: (not host.startswith("192.168."), not host.startswith("10.")))
    query = f"?token={token}" if token else ""
    return [f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}" for host in hosts]
