from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from pipeline.comparing.measures import MEASURES, spread
from pipeline.comparing.verdicts import gaps_to_best, places
from pipeline.training.runs import Run


def symbols(values, **options):
    return " ".join(place.symbol if place else "?" for place in places(values, **options)).replace("\u2212", "-")


def test_the_symbols_are_those_of_the_insect_study():
    silhouettes = [0.1293, 0.1333, 0.0439, 0.1502, 0.1217, 0.1403, 0.1518, 0.1337, 0.2189]  # its Table 4
    assert symbols(silhouettes) == "- = --- + -- = ++ = +++"
    assert symbols([5, 1, 3], lower_is_better=True) == "--- +++ ="
    assert symbols([2, 2, None, 1]) == "+++ +++ ? ---"
    assert symbols([1, 1]) == "= ="


def test_the_spread_is_the_sample_deviation_and_unknown_for_one_seed():
    assert MEASURES["top1"].show(spread([0.90, 0.92, 0.94])) == "92.0 ± 2.0"
    assert MEASURES["top1"].show(spread([0.9])) == "90.0"
    assert spread([0.9, None]) == (None, None)


def answering(folder, right, groups):
    folder.mkdir()
    crops = pd.DataFrame({"sample_id": map(str, range(len(right))), "species": "A b"})
    crops.assign(split="test", group_id=groups).to_parquet(folder / "dataset.parquet")
    answers = crops.assign(predicted=np.where(right, "A b", "C d"))
    answers.sample(frac=1, random_state=int(right.sum())).to_parquet(folder / "predictions.parquet")
    return SimpleNamespace(seeds=[SimpleNamespace(run=Run(folder))])


@pytest.mark.parametrize("copies", [1, 5])
def test_the_gap_is_a_paired_t_interval_that_related_crops_do_not_narrow(copies, tmp_path):
    worse, better = np.random.default_rng(0).random((2, 200)) < [[0.7], [0.9]]
    groups = np.arange(200).repeat(copies)
    models = [answering(tmp_path / str(n), right.repeat(copies), groups) for n, right in enumerate((worse, better))]
    behind, best = gaps_to_best(models)
    interval = ttest_rel(1.0 * worse, 1.0 * better).confidence_interval()
    assert behind == pytest.approx((worse.mean() - better.mean(), *interval)) and best == (0, 0, 0)
