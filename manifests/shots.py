"""Many-, medium- and few-shot species, by their number of crops in the whole dataset."""

MANY_ABOVE = 100
FEW_BELOW = 30
FEWEST = {"many": MANY_ABOVE + 1, "medium": FEW_BELOW, "few": 0}  # a species is in the first group that it reaches
SHOT_GROUPS = tuple(FEWEST)


def shot_group(count: int) -> str:
    return next(group for group, fewest in FEWEST.items() if count >= fewest)
