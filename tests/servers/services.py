"""One loopback server that plays every service, so that no test can reach a live one."""

import itertools
import tempfile
from pathlib import Path

from tests.servers.gbif import Gbif
from tests.servers.inaturalist import INaturalist
from tests.servers.loopback import Loopback, Reply
from tests.servers.world import Observation, Photo, Taxon

INSECTA = 47158
OTHER_SERVICES = ("gbif", "commons", "flickr", "openverse", "bing", "google", "baidu")


class FakeServices(Loopback):
    """iNaturalist and GBIF serve what is added. A test that needs another service puts a route under its name."""

    def __init__(self):
        super().__init__()
        self.taxa = {"Insecta": Taxon(INSECTA, "Insecta", "class", [])}
        self.observations, self.photos = [], {}
        self.down = set()  # first parts of paths that answer 503: "inaturalist", "gbif", "photos"
        self.routes |= {"/inaturalist/*": INaturalist(self), "/gbif/*": Gbif(self), "/photos/*": self._photo}
        self._ids = itertools.count(100_000)
        self._scratch = tempfile.TemporaryDirectory()
        self.environment = {
            "PIPELINE_OFFLINE": "0",
            "PIPELINE_QUOTA_FILE": str(Path(self._scratch.name, "quotas.sqlite")),
            "PIPELINE_INATURALIST_URL": f"{self.url}/inaturalist/v1",
            **{f"PIPELINE_{service.upper()}_URL": f"{self.url}/{service}" for service in OTHER_SERVICES},
        }

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._scratch.cleanup()

    def add_species(
        self,
        name,
        photos=(),
        *,
        order="Lepidoptera",
        family="Nymphalidae",
        subfamily="Nymphalinae",
        synonyms=(),
        **facts,
    ):
        """Each photo, a path or bytes, becomes an observation of its own, with `facts` as in `add_observation`."""
        words = name.split()
        ranks = {"order": order, "family": family, "subfamily": subfamily, "genus": words[0]}
        ranks |= {"species": " ".join(words[:2]), "subspecies": name if len(words) > 2 else None}
        lineage = [self.taxa["Insecta"]]
        for rank, taxon in ranks.items():
            if taxon:
                lineage.append(self.taxa.setdefault(taxon, Taxon(next(self._ids), taxon, rank, list(lineage))))
        self.taxa[name].synonyms += tuple(synonyms)
        for photo in photos:
            self.add_observation(name, [photo], **facts)

    def add_observation(self, name, photos, *, license="cc-by", **facts):
        """`license` is one code, or a list with one for each photo. `facts` are fields of `Observation`."""
        number = next(self._ids)
        observation = Observation(number, self.taxa[name], **{"observer": f"observer{number % 97}", **facts})
        for photo, code in zip(photos, license if isinstance(license, list) else [license] * len(photos), strict=True):
            observation.photos.append(Photo(next(self._ids), code))
            self.photos[observation.photos[-1].id] = photo
        self.observations.append(observation)
        return observation

    def answer(self, request):
        return Reply("Service Unavailable", 503) if request.path.split("/")[1] in self.down else super().answer(request)

    def _photo(self, request):
        photo = self.photos.get(int(request.path.split("/")[2]), Reply("Not found", 404))
        return photo.read_bytes() if isinstance(photo, Path) else photo
