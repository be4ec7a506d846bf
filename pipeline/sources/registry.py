"""The sources that `--source` can name."""

from functools import partial

from pipeline.sources import baidu, bing, commons, flickr, gbif, google, inaturalist, openverse
from pipeline.sources.occurrences import DATASET_KEYS
from pipeline.sources.search import Source

_PLACE_AND_DATE = frozenset({"bbox", "since", "until"})
_OBSERVED = _PLACE_AND_DATE | {"life_stage", "basis"}

SOURCES = {
    "inaturalist": Source("inaturalist", inaturalist.search, _OBSERVED, by_key=True),
    "gbif": Source("gbif", gbif.search, _OBSERVED | {"country"}, by_key=True),
    **{
        name: Source("gbif", partial(gbif.search, dataset_key=DATASET_KEYS[name]), _OBSERVED | {"country"}, by_key=True)
        for name in ("observation.org", "artportalen")
    },
    "commons": Source("commons", commons.search),
    "flickr": Source("flickr", flickr.search, _PLACE_AND_DATE),
    "openverse": Source("openverse", openverse.search),
    "bing": Source("bing", bing.search),
    "google": Source("google", google.search),
    "baidu": Source("baidu", baidu.search),
}
