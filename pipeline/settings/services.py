"""The [services] section: where each service is, and how it is asked."""

import os
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from pipeline.settings.section import Section
from pipeline.web.services import SERVICES
from taxonomy.errors import UserError


class ServicesSettings(Section):
    section = "services"

    inaturalist_url: str | None = None
    gbif_url: str | None = None
    commons_url: str | None = None
    flickr_url: str | None = None
    openverse_url: str | None = None
    bing_url: str | None = None
    google_url: str | None = None
    baidu_url: str | None = None

    contact: str | None = None  # an e-mail address or a web page, for the User-Agent
    offline: bool = False
    allow_private_hosts: bool = False
    timeout: float = Field(30, gt=0)
    retries: int = Field(3, ge=0, le=12)
    max_wait_minutes: float = Field(65, ge=0)  # an hourly quota is waited for; a daily one ends the run
    host_rate: float | None = Field(None, gt=0)  # photos a second from one host
    host_connections: int = Field(8, ge=1, le=64)

    @field_validator(*(f"{service}_url" for service in SERVICES))
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None and not _is_web_address(url):
            raise ValueError(f"{url!r} is not an address that starts with http:// or https://.")
        return url

    def configured_url(self, service: str) -> str | None:
        """The base URL that the user set, if any. The environment outranks pipeline.toml."""
        variable = f"PIPELINE_{service.upper()}_URL"
        url: str | None = os.environ.get(variable) or getattr(self, f"{service}_url")
        if url and not _is_web_address(url):
            raise UserError(f"{variable} must be an address that starts with http:// or https://.")
        return url

    def is_offline(self) -> bool:
        return self.offline or os.environ.get("PIPELINE_OFFLINE", "").lower() not in ("", "0", "false", "no")


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
