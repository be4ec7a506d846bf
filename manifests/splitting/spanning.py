"""Places the groups that span species, such as a photographer's photos or a frame with two kinds of animal."""

from collections.abc import Sequence

import numpy as np

from manifests.splitting.model import TRAIN, Group, Ratio, open_splits

# Against a weight of 1 for the species. More on the totals costs the species more than it gains.
TOTALS_WEIGHT = 3
SETTINGS_WEIGHT = 1


class Spanning:
    """Lowers the chi-square distance from the ratio, summed over rows: each species, each setting, and the totals."""

    def __init__(self, spanning: Sequence[Group], groups: Sequence[Group], ratio: Ratio) -> None:
        self._spanning, self._groups, self._open = spanning, groups, open_splits(ratio)
        self._rows: dict[tuple[str, str], int] = {("totals", ""): 0}
        entries = [self._entries(group) for group in groups]
        self._lengths = [len(rows) for rows, _ in entries]
        self._all_rows = np.array([row for rows, _ in entries for row in rows])
        self._all_sizes = np.array([size for _, sizes in entries for size in sizes])
        self._own = [tuple(map(np.array, self._entries(group))) for group in spanning]
        weights = {"totals": TOTALS_WEIGHT, "setting": SETTINGS_WEIGHT, "species": 1}
        targets = np.outer(np.bincount(self._all_rows, self._all_sizes), np.take(ratio, self._open))
        self._weights = np.array([[weights[kind]] for kind, _ in self._rows]) / targets  # rows x open splits

    def deal(self) -> None:
        """The largest first, each to the split that is least full: small groups then even out what large ones leave."""
        counts = self._counts([not group.free for group in self._groups])
        for group, (rows, sizes) in sorted(zip(self._spanning, self._own, strict=True), key=lambda pair: -pair[0].size):
            group.split = self._open[int(self._prices(counts[rows], rows, sizes).argmin())]
            counts[rows, group.split] += sizes

    def settle(self) -> bool:
        """Moves one group at a time for as long as that helps. Returns whether any moved."""
        counts = self._counts([True] * len(self._groups))
        passes, moved = 0, True
        while moved:
            passes, moved = passes + 1, False
            for group, (rows, sizes) in zip(self._spanning, self._own, strict=True):
                counts[rows, group.split] -= sizes
                others = counts[rows]
                best = TRAIN
                if others[2:, TRAIN].all():  # else one of its species needs it there
                    prices = self._prices(others, rows, sizes)
                    stays = prices[self._open.index(group.split)] <= prices.min() + 1e-9
                    best = group.split if stays else self._open[int(prices.argmin())]
                moved |= best != group.split
                group.split = best
                counts[rows, best] += sizes
        return passes > 1

    def _entries(self, group: Group) -> tuple[list[int], list[int]]:
        """The rows that a group adds to, and how much: the totals, its setting, then its species."""
        keys = [("totals", ""), ("setting", group.setting), *(("species", name) for name in group.species)]
        rows = [self._rows.setdefault(key, len(self._rows)) for key in keys]
        return rows, [group.size, group.size, *group.species.values()]

    def _counts(self, placed: list[bool]) -> np.ndarray:
        """Rows x splits."""
        counts = np.zeros((len(self._rows), 3))
        splits = np.repeat([group.split for group in self._groups], self._lengths)
        np.add.at(counts, (self._all_rows, splits), self._all_sizes * np.repeat(placed, self._lengths))
        return counts

    def _prices(self, others: np.ndarray, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """What the distance gains in each open split, but for a term that is the same in all."""
        prices: np.ndarray = sizes @ ((2 * others[:, self._open] + sizes[:, None]) * self._weights[rows])
        return prices.round(9)
