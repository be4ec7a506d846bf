"""Which photos to take when a species has more than are wanted."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.sources.record import Record, digest

OBSERVER_SHARE = 20  # a search goes on until no observer need supply more than one photo in this many


def spread(
    candidates: Iterable[Record], count: int, taken: Sequence[tuple[str | None, str | None]] = ()
) -> list[Record]:
    """One photo of every observation before a second of any, and observers in turn.

    `taken` has the observation and observer of each photo that the species already has. The order of the candidates
    matters only within an observation, where the source puts the best photo first.
    """
    of_observation = Counter(observation for observation, _ in taken)
    ranked = []
    for record in candidates:
        observation = record.observation_id or record.record_id
        ranked.append((of_observation[observation], digest(observation), record.record_id, record))
        of_observation[observation] += 1
    of_observer = Counter(observer for _, observer in taken)
    turns = []
    for photo_number, lot, record_id, record in sorted(ranked):
        observer = record.observer or lot
        turns.append((photo_number, of_observer[observer], lot, record_id, record))
        of_observer[observer] += 1
    return [turn[-1] for turn in sorted(turns)[:count]]


def is_varied(candidates: Iterable[Record], count: int) -> bool:
    """Whether these hold `count` observations without leaning on a few observers."""
    observations = {
        record.observation_id or record.record_id: record.observer or record.record_id for record in candidates
    }
    most = max(1, count // OBSERVER_SHARE)
    return sum(min(number, most) for number in Counter(observations.values()).values()) >= count
