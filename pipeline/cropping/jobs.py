"""Which photos need searching, and for what."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from detector.boxes import Find
from detector.targets import Target, animal_of
from manifests.catalog import Catalog
from pipeline.reviewing.reasons import SIGHTING
from pipeline.settings.crop import AUTO, CropSettings

WHOLE = "whole"


@dataclass(frozen=True)
class Job:
    photo_id: str
    path: str
    size: tuple[int, int]
    species: str
    group: str  # the observation, or else the photo
    target: Target
    search: str  # all that the boxes depend on; stored with them
    reviewed: bool  # then it keeps its boxes for good
    done: bool
    earlier: tuple[Find, ...] = ()  # the boxes that a second look starts from


def species_targets(catalog: Catalog, settings: CropSettings) -> dict[str, Target]:
    return {
        species: Target(animal_of(order, family) if settings.target == AUTO else settings.target, settings.larvae)
        for species, order, family in catalog.execute('SELECT species, "order", family FROM taxa')
    }


def list_jobs(catalog: Catalog, settings: CropSettings, detector_key: str, *, finished: bool = True) -> list[Job]:
    """One job per kept photo, in order of photo_id. Without `finished`, it may leave out those with no step to come."""
    plans = {
        species: (target, WHOLE if settings.whole else json.dumps([str(target), detector_key]))
        for species, target in species_targets(catalog, settings).items()
    }
    # Where all species are searched alike, a photo's crops alone tell that it is finished.
    searches = {search for _, search in plans.values()}
    finished_search = searches.pop() if len(searches) == 1 and not finished else None
    rows = catalog.execute(
        """SELECT photo_id, path, width, height, species, coalesce(observation_id, photo_id),
                  (SELECT search FROM crops WHERE crops.photo_id = pictures.photo_id),
                  photo_id IN (SELECT photo_id FROM decisions)
           FROM pictures CROSS JOIN records USING (record_id, photo_id) JOIN photos USING (photo_id)
           JOIN names USING (given_name) WHERE species IS NOT NULL AND NOT EXISTS (
               SELECT 1 FROM crops WHERE crops.photo_id = pictures.photo_id AND search = ? AND next_step IS NULL
           ) ORDER BY photo_id""",
        [finished_search],
    )
    jobs = []
    for photo_id, path, width, height, species, group, searched, reviewed in rows:
        target, search = plans[species]
        # A sighting's name belongs to the box that was confirmed, whose doubt keeps it pending.
        reviewed = bool(reviewed) or searched == SIGHTING
        done = reviewed or searched == search
        jobs.append(Job(photo_id, path, (width, height), species, group, target, search, reviewed, done))
    return jobs


def spread_over_species(jobs: Sequence[Job], count: int, chosen: Iterable[Job] = ()) -> list[Job]:
    """Takes the species in turn, starting with those that `chosen` has least of. Photo ids are as good as random."""
    taken = Counter(job.species for job in chosen)
    turns = {}
    for job in jobs:
        turns[job.photo_id] = taken[job.species]
        taken[job.species] += 1
    return sorted(jobs, key=lambda job: turns[job.photo_id])[: max(count, 0)]
