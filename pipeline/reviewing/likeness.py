"""How well each crop fits its own species, and the likeliest other, judged by a model that has not seen it.

The model is linear discriminant analysis, with equal priors so that a common species does not outvote a rare one.
Taking one crop out changes a mean and the covariance by rank one, so every crop's leave-one-out distances follow from
a single fit. Crops are handled a block at a time: nothing holds crops x species.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BLOCK = 2048
SHRINKAGE = 0.3  # added to the covariance's diagonal, in units of its mean

Floats = NDArray[np.float32]
Vectors = NDArray[np.float16]  # [crops, features]
Labels = NDArray[np.intp]  # [crops], using each number from 0 up


class Model(NamedTuple):
    counts: Floats  # [species]
    means: Floats  # [species, features]
    whiten: Floats  # [features, features]


class Likeness(NamedTuple):
    rival: Labels  # the nearest other species
    to_rival: Floats
    to_own: Floats
    peers: Floats  # the other crops of its species


def judge(vectors: Vectors, labels: Labels) -> tuple[Model, Likeness]:
    counts, sums = _totals(vectors, labels, labels.max() + 1)
    means = sums / counts[:, None]
    scatter = np.zeros((vectors.shape[1],) * 2)
    for rows, block in _blocks(vectors):
        block -= means[labels[rows]]
        scatter += block.T @ block
    scatter[np.diag_indices_from(scatter)] += SHRINKAGE * scatter.diagonal().mean() + 1e-6
    model = Model(counts, means, np.linalg.inv(np.linalg.cholesky(scatter)).T.astype(np.float32, order="C"))
    return model, _distances(model, vectors, labels, in_covariance=True)


def judge_later(model: Model, vectors: Vectors, labels: Labels) -> Likeness:
    """Crops that came after the fit. They join the means, and may bring new species; the covariance stays."""
    known = len(model.counts)
    counts, sums = _totals(vectors, labels, max(known, labels.max(initial=0) + 1))
    counts[:known] += model.counts
    sums[:known] += model.means * model.counts[:, None]
    return _distances(Model(counts, sums / counts[:, None], model.whiten), vectors, labels, in_covariance=False)


def _distances(model: Model, vectors: Vectors, labels: Labels, *, in_covariance: bool) -> Likeness:
    centres = model.means @ model.whiten
    lengths = np.square(centres).sum(axis=1)
    rival = np.empty(len(labels), np.intp)
    own, nearest = np.empty((2, len(labels)), np.float32)
    for rows, block in _blocks(vectors):
        label = labels[rows]
        mine = np.arange(len(label)), label
        residuals = (block - model.means[label]) @ model.whiten
        leverage = np.square(residuals).sum(axis=1, keepdims=True)
        along = residuals @ centres.T
        along = along[mine][:, None] - along  # residual . (own centre - each centre)
        present, place = np.unique(label, return_inverse=True)
        apart = lengths[present, None] - 2 * centres[present] @ centres.T + lengths
        growth = (model.counts / np.maximum(model.counts - 1, 1))[label, None]  # of a residual that leaves its mean
        distances = leverage + 2 * along + apart[place]
        if in_covariance:  # Sherman-Morrison
            distances += growth / np.maximum(1 - growth * leverage, 1e-4) * np.square(leverage + along)
        # Leaving the mean stretches this distance by growth squared; the noise in that mean explains one of the two.
        own[rows] = distances[mine] * growth[:, 0]
        distances[mine] = np.inf
        rival[rows], nearest[rows] = distances.argmin(axis=1), distances.min(axis=1)
    return Likeness(rival, nearest, own, model.counts[labels] - 1)


def _totals(vectors: Vectors, labels: Labels, species: int) -> tuple[Floats, Floats]:
    sums = np.zeros((species, vectors.shape[1]), np.float32)
    for rows, block in _blocks(vectors):
        for label, vector in zip(labels[rows].tolist(), block, strict=True):
            sums[label] += vector
    return np.bincount(labels, minlength=species).astype(np.float32), sums


def _blocks(vectors: Vectors) -> Iterator[tuple[slice, Floats]]:
    for start in range(0, len(vectors), BLOCK):
        rows = slice(start, start + BLOCK)
        block = vectors[rows].astype(np.float32)
        block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None] + 1e-12
        yield rows, block
