"""The taxa and observations that the fake iNaturalist and GBIF both serve."""

from dataclasses import dataclass, field


@dataclass
class Taxon:
    id: int
    name: str
    rank: str
    ancestors: list
    synonyms: tuple = ()

    @property
    def key(self):
        """In the Catalogue of Life, whose keys are not numbers."""
        return f"K{self.id}"

    def is_within(self, other_id):
        return other_id in (self.id, *(ancestor.id for ancestor in self.ancestors))


@dataclass
class Photo:
    id: int
    license: str | None = "cc-by"  # iNaturalist's code; None is all rights reserved
    hidden: bool = False


@dataclass
class Observation:
    id: int
    taxon: Taxon
    photos: list = field(default_factory=list)
    observer: str = "someone"
    quality: str = "research"
    life_stage: str | None = None
    sex: str | None = None
    date: str = "2024-06-15"
    country: str = "SE"
    longitude: float = 18.0
    latitude: float = 59.0
    dataset: str = "inaturalist"  # the others reach GBIF alone
    basis: str = "HUMAN_OBSERVATION"
