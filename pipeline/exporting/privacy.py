"""Keeps this machine's paths, and passwords in links, out of whatever is published."""

import re

from pipeline.sources.record import digest

WEB_LINK = r"(?i)^https?://"
PLAIN_LINK = r"^https?://[^@\s]+$"  # nothing here changes such a link
MAY_BE_PRIVATE = r"[/\\]"  # nor any text or id without this
HIDDEN = "[path]"

# A path may hold spaces and brackets, so nothing tells where it ends: it takes the rest of the text along.
_LINK_OR_PATH = re.compile(
    r"""(?P<link>https?://\S+)
      | (?: \bfile:[/\\] | \b(?:smb|afp|nfs)://
          | (?<!\w)[a-z]:[/\\](?!/)                       # C:\Users
          | \\\\\w                                        # \\server\share
          | (?<![\w/])(?:~\w*|\.\.?)[/\\]\S               # ~/photos, ../photos
          | (?<![\w/)])//?[^\s/]+(?:[^/]*[^\s/])?/\S      # /home/jane, but not "Jane / NHM" or "1/2/2020"
        ).*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_LOGIN = re.compile(r"(?<=://)[^/?#\s]*@")


def public_link(reference: str) -> str | None:
    """None for a file's path."""
    return _LOGIN.sub("", reference, count=1) if re.match(WEB_LINK, reference) else None


def public_text(text: str) -> str:
    return _LINK_OR_PATH.sub(lambda found: public_link(found["link"] or "") or HIDDEN, text)


def public_id(text: str) -> str:
    """Equal ids stay equal, and different ones different."""
    return text if public_text(text) == text else f"hidden:{digest(text)}"
