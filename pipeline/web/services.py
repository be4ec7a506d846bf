"""Each service's address and published limits."""

from dataclasses import dataclass

MINUTE, HOUR, DAY = 60, 3600, 86400
GB = 10**9


@dataclass(frozen=True)
class Quota:
    amount: int
    seconds: int


@dataclass(frozen=True)
class Service:
    title: str
    url: str
    per_second: float  # the pace of its API
    requests: tuple[Quota, ...] = ()
    key_variable: str | None = None  # the environment variable that holds its key, sent as `api_key`
    media_hosts: tuple[str, ...] = ()
    media_bytes: tuple[Quota, ...] = ()
    media_connections: int | None = None


SERVICES = {
    "inaturalist": Service(
        "iNaturalist",
        "https://api.inaturalist.org/v1",
        per_second=1,
        requests=(Quota(60, MINUTE), Quota(10_000, DAY)),
        media_hosts=("inaturalist-open-data.s3.amazonaws.com", "static.inaturalist.org"),
        # More than 5 GB an hour or 24 GB a day risks a permanent block. The margin covers the photos in flight.
        media_bytes=(Quota(int(4.8 * GB), HOUR), Quota(int(23.5 * GB), DAY)),
    ),
    "gbif": Service("GBIF", "https://api.gbif.org", per_second=3),
    "commons": Service(
        "Wikimedia Commons",
        "https://commons.wikimedia.org/w/api.php",
        per_second=3,
        requests=(Quota(200, MINUTE),),
        media_hosts=("upload.wikimedia.org", "thumb.wikimedia.org"),
        media_bytes=(Quota(25_000_000 // 8 * 10, 10),),  # 25 Mbit/s
        media_connections=2,
    ),
    "flickr": Service(
        "Flickr",
        "https://api.flickr.com/services/rest/",
        per_second=1,
        requests=(Quota(3600, HOUR),),
        key_variable="FLICKR_API_KEY",
        media_hosts=("live.staticflickr.com",),
        media_connections=2,
    ),
    "openverse": Service(
        "Openverse", "https://api.openverse.org/v1", per_second=1, requests=(Quota(20, MINUTE), Quota(200, DAY))
    ),
    "bing": Service("Bing", "https://www.bing.com", per_second=0.5),
    "google": Service("Google (SerpApi)", "https://serpapi.com", per_second=1, key_variable="SERPAPI_API_KEY"),
    "baidu": Service("Baidu", "https://image.baidu.com", per_second=0.5),
}
# Wikimedia allows this much to a client whose User-Agent names nobody.
COMMONS_WITHOUT_CONTACT = (Quota(10, MINUTE),)
