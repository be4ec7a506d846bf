"""What a check reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    check: str  # 'catalog', 'files', 'counts', 'manifests', 'leaks', 'runs', 'releases' or 'cache'
    problem: str
    remedy: str
    items: list[str]  # the files, rows or samples concerned


def found(check: str, problem: str, remedy: str, items: Iterable[str]) -> Iterator[Finding]:
    """One finding, or none if there are no items."""
    if listed := sorted(items):
        yield Finding(check, problem, remedy, listed)
