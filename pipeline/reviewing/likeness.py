"""How well each crop fits its own species, and the likeliest other, judged by a model that has not seen it.

The model is linear discriminant analysis, with equal priors so that a common species does not outvote a rare one.
Taking one crop out changes a mean and the covariance by rank one, so every crop's leave-one-out distances follow from
a single fit. Crops are handled a block at a time: nothing holds crops x species.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

BLOCK = 4096
SHRINKAGE = 0.3  # added to the covariance's diagonal, in units of its mean
# A mean of few crops can lie far from a true member by chance. This, over their number, is taken off the suspicion.
FEW_CROPS_ALLOWANCE = 0.5

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Likeness:
    rival: NDArray[np.intp]  # the nearest other species
    suspicion: Floats  # how much nearer that is than its own, in units of the usual distance to one's own
    distance: Floats  # to its own species


def judge(vectors: NDArray[np.float16], labels: NDArray[np.intp]) -> Likeness:
    """vectors: [crops, features]. labels: [crops], using each of 0 to species - 1; some species has two crops."""
    counts = np.bincount(labels).astype(np.float32)
    means = sum(_members(labels[rows], len(counts)) @ block for rows, block in _blocks(vectors)) / counts[:, None]
    scatter = np.zeros((vectors.shape[1],) * 2)
    for rows, block in _blocks(vectors):
        block -= means[labels[rows]]
        scatter += block.T @ block
    scatter[np.diag_indices_from(scatter)] += SHRINKAGE * scatter.diagonal().mean() + 1e-6
    whiten = solve_triangular(np.linalg.cholesky(scatter), np.eye(len(scatter)), lower=True).T.astype(np.float32)
    centres = means @ whiten
    between = centres @ centres.T

    rival = np.empty(len(labels), np.intp)
    own, nearest = np.empty((2, len(labels)), np.float32)
    peers = np.maximum(counts - 1, 1)
    for rows, block in _blocks(vectors):
        label = labels[rows]
        mine = np.arange(len(label)), label
        residuals = (block - means[label]) @ whiten
        leverage = np.square(residuals).sum(axis=1, keepdims=True)
        along = residuals @ centres.T
        along = along[mine][:, None] - along  # residual . (own centre - each centre)
        apart = between.diagonal()[label, None] - 2 * between[label] + between.diagonal()
        growth = (counts / peers)[label, None]  # of a residual, when its crop leaves the mean
        distances = leverage + 2 * along + apart
        distances += growth / np.maximum(1 - growth * leverage, 1e-4) * np.square(leverage + along)  # Sherman-Morrison
        # Leaving the mean stretches this distance by growth squared; the noise in that mean explains one of the two.
        own[rows] = distances[mine] * growth[:, 0]
        distances[mine] = np.inf
        rival[rows], nearest[rows] = distances.argmin(axis=1), distances.min(axis=1)

    judged = counts[labels] > 1
    suspicion = (own - nearest) / (np.median(own[judged]) + 1e-12) - FEW_CROPS_ALLOWANCE / peers[labels]
    return Likeness(rival, np.where(judged, suspicion, np.float32(-1)), own)


def _blocks(vectors: NDArray[np.float16]) -> Iterator[tuple[slice, Floats]]:
    for start in range(0, len(vectors), BLOCK):
        rows = slice(start, start + BLOCK)
        block = vectors[rows].astype(np.float32)
        block /= np.linalg.norm(block, axis=1, keepdims=True) + 1e-12
        yield rows, block


def _members(labels: NDArray[np.intp], species: int) -> csr_array:
    return csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), (species, len(labels)))
