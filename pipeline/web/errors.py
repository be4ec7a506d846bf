"""How a request can fail. Each message is fit for a manifest row: it holds no URL, so it can hold no key."""

from taxonomy.errors import ServiceError


class WebError(ServiceError):
    """The request failed; a later run may succeed."""


class Unavailable(WebError):
    """Nothing more can be had from this host in this run: it is down, blocks us, or its quota is spent."""


class Blocked(Unavailable):
    """The host refuses this client: a captcha, a robot check or a bad key."""


class Postponed(Unavailable):
    """The request was not sent, and must wait for a later run."""


class Interrupted(WebError):
    """No whole reply came. It is worth another try at once."""

    def __init__(self, reason: str, *, whole_host: bool = False) -> None:
        super().__init__(reason)
        self.whole_host = whole_host


class Forbidden(WebError):
    """The guard refused the address, so nothing was sent."""


class Rerouted(Exception):
    """A worker failed, and not the host. The request needs a new turn, but has not used up a try."""


class BadStatus(WebError):
    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


class Unacceptable(WebError):
    """The address or the reply breaks a rule, and would break it again."""


class PrivateAddress(Exception):
    """Raised where a socket would be opened. It is no OSError, so that urllib3 lets it through."""
