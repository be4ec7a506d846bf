"""Many-, medium- and few-shot species, by their number of crops in the whole dataset."""

MANY_ABOVE = 100
FEW_BELOW = 30
SHOT_GROUPS = ("many", "medium", "few")


def shot_group(count: int) -> str:
    return "many" if count > MANY_ABOVE else "few" if count < FEW_BELOW else "medium"
