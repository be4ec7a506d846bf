"""Fills a template and writes the page. All text is escaped, so a name or credit with markup in it stays text."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from manifests.atomic import replacing
from pipeline.console import counted

HERE = Path(__file__).parent
UNKNOWN = "\N{EN DASH}"


def figure(value: float | None, form: str) -> str:
    """None and NaN are unknown."""
    return UNKNOWN if value is None or value != value else format(value, form)


def write_page(path: Path, template: str, /, **context: Any) -> None:
    """`template` is a path under pipeline/, such as 'evaluation/page/report.html'. It extends 'pages/base.html'."""
    pages = Environment(
        loader=FileSystemLoader(HERE.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "percent": lambda value, digits=1: figure(value, f".{digits}%"),
        "number": lambda value, digits=0: figure(value, f",.{digits}f"),
        "counted": counted,
    }
    style, script = ((HERE / name).read_text("utf-8") for name in ("page.css", "tables.js"))
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    pages.globals["kit"] = {"style": Markup(style), "script": Markup(script), "script_hash": script_hash}
    with replacing(path) as partial:
        partial.write_text(pages.get_template(template).render(context), encoding="utf-8")
