"""How well the network's embeddings keep taxa apart. The time grows with the square of the crops, hence samples."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

from manifests.atomic import replacing

Vectors = NDArray[np.float32]

SILHOUETTE_CROPS = 10_000
UMAP_CROPS = 4_000
ROW_GROUP = 500  # Parquet needs several times the memory of the rows that it works on
NEIGHBOURS, MIN_DIST = 50, 0.5  # the paper's settings


def sample(count: int, at_most: int) -> NDArray[np.int64]:
    """Sorted positions. Runs that share a test split get the same ones."""
    return np.sort(np.random.default_rng(0).permutation(count)[:at_most])


def embedding_figures(vectors: Vectors, taxa: pd.DataFrame, scored_crops: int) -> dict[str, Any]:
    """`taxa` has the genus and species of each vector."""
    distances = _distances(vectors)
    return {
        "width": vectors.shape[1],
        "crops": len(vectors),
        "sampled": len(vectors) < scored_crops,
        **{f"silhouette_{rank}": _silhouette(distances, pd.factorize(taxa[rank])[0]) for rank in ("genus", "species")},
    }


def _distances(vectors: Vectors) -> Vectors:
    """Euclidean, as in the paper. scikit-learn would work in float64; about their mean, float32 is exact enough."""
    centred = vectors - vectors.mean(0)
    squares = centred @ centred.T
    lengths = squares.diagonal().copy()
    squares *= -2
    squares += lengths
    squares += lengths[:, None]
    return np.asarray(np.sqrt(squares.clip(min=0, out=squares), out=squares))


def _silhouette(distances: Vectors, labels: NDArray[np.intp]) -> float | None:
    """It needs two taxa, and two crops of one."""
    known = labels >= 0
    if not 1 < len(np.unique(labels[known])) < known.sum():
        return None
    among_known = distances if known.all() else distances[np.ix_(known, known)]
    return float(silhouette_score(among_known, labels[known], metric="precomputed"))


def umap_layout(vectors: Vectors) -> Vectors:
    """[crops, 2]. It needs more than NEIGHBOURS crops."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of features that are not used here, and of defaults to come
        from umap import UMAP

        # UMAP's own neighbour search is approximate, and takes longer to compile than this one takes to run.
        distances, neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(vectors).kneighbors(vectors)
        layout = UMAP(NEIGHBOURS, min_dist=MIN_DIST, random_state=0, precomputed_knn=(neighbours, distances))
        return np.asarray(layout.fit_transform(vectors))


def write_embeddings(path: Path, sample_ids: list[str], vectors: Vectors) -> None:
    column = pa.FixedSizeListArray.from_arrays(vectors.astype(np.float16).ravel(), vectors.shape[1])
    table = pa.table({"sample_id": sample_ids, "embedding": column})
    with replacing(path) as partial:
        pq.write_table(table, partial, ROW_GROUP, use_dictionary=False)


def read_embeddings(path: Path) -> Vectors:
    with pq.ParquetFile(path) as file:
        columns = (batch["embedding"] for batch in file.iter_batches(ROW_GROUP, columns=["embedding"]))
        return np.concatenate([np.array(part.flatten()).reshape(len(part), -1) for part in columns], dtype=np.float32)
