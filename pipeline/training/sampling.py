"""Which samples an epoch meets, and in what batches."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


def drawn_by_class(classes: Rows, rng: np.random.Generator, power: float) -> Rows:
    """As many rows as there are: a class by its count to this power, and then any of its rows. 0 is class-balanced."""
    chances = np.bincount(classes)[classes].astype(float) ** (power - 1)
    return rng.choice(len(classes), len(classes), p=chances / chances.sum())


def rare_first(classes: Rows, rng: np.random.Generator) -> Rows:
    """All rows: one of each class, then a second of each, and so on. Any leading part is as balanced as can be."""
    rows = np.lexsort((rng.random(len(classes)), classes))
    turns = np.arange(len(rows)) - np.searchsorted(classes[rows], classes[rows])
    return rows[np.lexsort((rng.random(len(rows)), turns))]


def step_count(samples: int, batch_size: int, processes: int = 1) -> int:
    """A last batch is left out if it would give a process only one sample: batch norm cannot learn from that."""
    return samples // batch_size + (samples % batch_size >= 2 * processes)


def batch_rows(order: Rows, batch_size: int, rank: int = 0, processes: int = 1) -> list[Rows]:
    """This process's share of each batch. Partners, if `order` has them, make up the second half."""
    starts = range(0, step_count(len(order), batch_size, processes) * batch_size, batch_size)
    return [order[start : start + batch_size][rank::processes].T.ravel() for start in starts]
