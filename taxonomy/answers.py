"""What a taxonomy service says about a name, in the same shape for every service."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

# (service, path, parameters) to the decoded reply. It raises ServiceError when there is none.
GetJson: TypeAlias = Callable[[str, str, dict[str, Any]], Any]


@dataclass(frozen=True)
class Answer:
    """With no `species`, the service does not accept the name, and `problem` says why."""

    species: str | None = None  # the accepted binomial
    key: str | None = None  # that species at the service
    own_key: str | None = None  # the name itself, which is narrower for a subspecies or a synonym
    ranks: Mapping[str, str] = field(default_factory=dict)  # the whole lineage, with tribes and the like
    problem: str | None = None
    suggestions: Sequence[str] = ()


# Yields each answer as it comes, so that an outage loses none. The flag restricts the search to insects.
Resolver: TypeAlias = Callable[[Sequence[str], GetJson, bool], Iterator[tuple[str, Answer]]]
