"""Why a crop is queued. These words are the flags in crops.parquet, the saved views, and the values of --reason."""

from detector.boxes import DOUBTFUL_BOX, NOT_AN_ADULT, NOTHING_FOUND, SEVERAL_ANIMALS

LABEL_CONFLICT = "label conflict"
OTHER_SPECIES = "probably another species"
SIGHTING = "sighting"  # named by a visitor of `pipeline serve`
TOO_SMALL = "too small"
BLURRED = "blurred"
SPOT_CHECK = "spot check"
DUPLICATE = "duplicate"  # a dropped copy: shown on request, never queued

BOX_REASONS = (NOTHING_FOUND, DOUBTFUL_BOX, SEVERAL_ANIMALS)

# Worst first.
ADVICE = {
    LABEL_CONFLICT: "One picture is filed under several species. Accept the one shown, or change species.",
    OTHER_SPECIES: "It looks more like the suggested species. It stays in the dataset until you act.",
    SIGHTING: "A visitor of `pipeline serve` gave it this name. Accept it, or change species.",
    NOTHING_FOUND: "No animal was found. Reject it, or draw a box on the photo.",
    NOT_AN_ADULT: "It may be an egg, a larva or a pupa.",
    DOUBTFUL_BOX: "The box may not hold the animal.",
    SEVERAL_ANIMALS: "A further animal in the photo, which may be another species.",
    TOO_SMALL: "The animal covers few pixels. It stays in the dataset until you act.",
    BLURRED: "The crop has little sharp detail. It stays in the dataset until you act.",
    SPOT_CHECK: "Drawn at random from the unflagged crops, to estimate the error that remains.",
    DUPLICATE: "Copies that were dropped, each beside the photo that was kept.",
}


def reasons_in(flags: str | None) -> list[str]:
    return flags.split(";") if flags else []


def urgency(reason: str) -> int:
    """Lowest for the worst."""
    return list(ADVICE).index(reason if reason in ADVICE else DOUBTFUL_BOX)
