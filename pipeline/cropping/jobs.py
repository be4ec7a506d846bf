"""Which photos need searching, and for what."""

import json
from dataclasses import dataclass

from detector.targets import Target, animal_of
from manifests.catalog import Catalog
from pipeline.settings.crop import AUTO, CropSettings

WHOLE = "whole"


@dataclass(frozen=True)
class Job:
    photo_id: str
    path: str
    size: tuple[int, int]
    species: str
    target: Target
    search: str  # all that the boxes depend on; stored with them
    done: bool


def list_jobs(catalog: Catalog, settings: CropSettings, detector_key: str) -> list[Job]:
    """One job per kept photo, in order of photo_id. A photo that a person has reviewed keeps its boxes for good."""
    plans = {}
    for species, order, family in catalog.execute('SELECT species, "order", family FROM taxa'):
        target = Target(animal_of(order, family) if settings.target == AUTO else settings.target, settings.larvae)
        plans[species] = target, WHOLE if settings.whole else json.dumps([str(target), detector_key])
    rows = catalog.execute(
        """SELECT photo_id, path, width, height, species,
                  (SELECT search FROM crops WHERE crops.photo_id = pictures.photo_id) AS search,
                  photo_id IN (SELECT photo_id FROM decisions) AS reviewed
           FROM pictures JOIN records USING (record_id, photo_id) JOIN photos USING (photo_id)
           JOIN names USING (given_name) WHERE species IS NOT NULL ORDER BY photo_id"""
    )
    return [
        Job(photo_id, path, (width, height), species, *plans[species], bool(reviewed) or search == plans[species][1])
        for photo_id, path, width, height, species, search, reviewed in rows
    ]
