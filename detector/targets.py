"""What to look for in the photos of a taxon."""

from dataclasses import dataclass

BUTTERFLY_FAMILIES = frozenset(
    {"Papilionidae", "Pieridae", "Nymphalidae", "Lycaenidae", "Riodinidae", "Hesperiidae", "Hedylidae"}
)
BY_FAMILY = dict.fromkeys(BUTTERFLY_FAMILIES, "butterfly") | {"Formicidae": "ant"}
BY_ORDER = {
    "Coleoptera": "beetle",
    "Odonata": "dragonfly",
    "Diptera": "fly",
    "Orthoptera": "grasshopper",
    "Araneae": "spider",
}
UNKNOWN = "insect"
# Words for one kind of animal. The teacher knows some looks by only one of them.
WORDS = {
    "butterfly": ("butterfly",),
    "moth": ("moth", "butterfly"),
    "beetle": ("beetle", "ladybug"),
    "dragonfly": ("dragonfly", "damselfly"),
    UNKNOWN: (UNKNOWN, "butterfly", "moth", "beetle", "dragonfly"),
}
LARVAE = ("caterpillar", "larva")
YOUNG = (*LARVAE, "pupa", "chrysalis", "insect egg")


@dataclass(frozen=True)
class Target:
    animal: str
    larvae: bool = False
    others: tuple[str, ...] = ()  # further animals, for a photo whose taxon is not known

    def __str__(self) -> str:
        return f"{self.animal} or larva" if self.larvae else self.animal

    @property
    def words(self) -> tuple[str, ...]:
        own = (word for animal in (self.animal, *self.others) for word in WORDS.get(animal, (animal,)))
        return tuple(dict.fromkeys(own)) + (LARVAE if self.larvae else ())

    @property
    def is_butterfly_or_moth(self) -> bool:
        return self.animal in ("butterfly", "moth") and not self.larvae

    @property
    def unwanted(self) -> tuple[str, ...]:
        return tuple(word for word in YOUNG if word not in self.words)


ANY_INSECT = Target(UNKNOWN)


def animal_of(order: str | None, family: str | None) -> str:
    if family in BY_FAMILY:
        return BY_FAMILY[family]
    return "moth" if order == "Lepidoptera" else BY_ORDER.get(order or "", UNKNOWN)
