"""The training methods, by the names that --method takes."""

from collections.abc import Callable

from pipeline.training.layers import Backbone
from pipeline.training.methods.base import Method, Task
from pipeline.training.methods.bbn import Bbn
from pipeline.training.methods.drc import Drc
from pipeline.training.methods.ensemble import Ensemble
from pipeline.training.methods.hse import Hse
from pipeline.training.methods.logit_adjusted import LogitAdjusted
from pipeline.training.methods.plain import Plain
from pipeline.training.methods.pln import Pln
from pipeline.training.methods.pln_dpm import PlnDpm
from pipeline.training.methods.pmg import Pmg
from pipeline.training.methods.ride import Ride

METHODS: dict[str, Callable[[Backbone, Task], Method]] = {
    "pln-dpm": PlnDpm,
    "pln": Pln,
    "plain": Plain,
    "ensemble": Ensemble,
    "pmg": Pmg,
    "hse": Hse,
    "bbn": Bbn,
    "drc": Drc,
    "ride": Ride,
    "logit-adjusted": LogitAdjusted,
}
