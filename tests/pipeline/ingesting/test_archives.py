import zipfile
from pathlib import Path

import pytest

import pipeline
from pipeline import UserError
from tests.servers.pictures import picture

LAYOUT = 'fieldsTerminatedBy="\\t" fieldsEnclosedBy="" ignoreHeaderLines="1"'
CORE = ("gbifID", "scientificName", "lifeStage", "countryCode", "eventDate", "recordedBy")
MEDIA = ("gbifID", "identifier", "license", "type")


def fields(terms):
    return "".join(f'<field index="{at}" term="http://rs.tdwg.org/dwc/terms/{term}"/>' for at, term in enumerate(terms))


META = f"""<archive xmlns="http://rs.tdwg.org/dwc/text/">
<core {LAYOUT} rowType="http://rs.tdwg.org/dwc/terms/Occurrence"><files><location>occurrence.txt</location></files>
<id index="0"/>{fields(CORE)}
<field term="http://rs.tdwg.org/dwc/terms/basisOfRecord" default="PreservedSpecimen"/></core>
<extension {LAYOUT} rowType="http://rs.gbif.org/terms/1.0/Multimedia"><files><location>multimedia.txt</location></files>
<coreid index="0"/>{fields(MEDIA)}</extension></archive>"""


@pytest.fixture
def archive(services):
    services.routes["/img/*"] = lambda request: picture(request.path)
    occurrences = [
        (1, "Vanessa cardui (Linnaeus, 1758)", "Imago", "SE", "2020-05-01", '"Ann'),  # a quote that never closes
        (2, "Vanessa cardui", "", "NO", "1999", "Bo"),
        (3, "Vanessa cardui", "Larva", "SE", "", ""),
        (4, "Vanessa Fabricius, 1807", "", "SE", "", ""),
    ]
    media = [(key, f"{services.url}/img/{n}", "CC BY 4.0", "StillImage") for n, key in enumerate((2, 1, 3, 4, 1))]
    media += [(2, f"{services.url}/img/5", "", "StillImage"), (2, f"{services.url}/img/6", "CC0", "Sound")]
    with zipfile.ZipFile("download.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("meta.xml", META)
        for name, rows in (("occurrence.txt", [CORE, *occurrences]), ("multimedia.txt", [MEDIA, *media])):
            file.writestr(name, "".join("\t".join(map(str, row)) + "\n" for row in rows))
    return Path("download.zip")


@pytest.mark.parametrize("unpacked", [False, True])
def test_an_archive_gives_the_licensed_photos_of_named_adults(unpacked, archive, manifest, revisions):
    if unpacked:
        with zipfile.ZipFile(archive) as file:
            file.extractall(archive := "download")
    result = pipeline.ingest(archive)
    kept = manifest(status="kept", species="Vanessa cardui", setting="specimen")
    assert [row["observation_id"] for row in kept] == ["gbif:2", "gbif:1", "gbif:1"]
    assert result.left_out_by_license == {"unknown": 1}
    assert "1 row left out for lack of a species" in result.summary()
    before = revisions()
    pipeline.ingest()
    assert revisions() == before


def test_a_number_per_species_takes_one_photo_of_each_specimen_first(archive, manifest):
    pipeline.ingest(archive, per_species=2)
    assert {row["observation_id"] for row in manifest(status="kept")} == {"gbif:1", "gbif:2"}
    assert pipeline.ingest(per_species=9).new == 1


@pytest.mark.parametrize("options", [{"country": "NO"}, {"since": "1999", "until": "2005"}])
def test_filters_apply_to_an_archive(options, archive, manifest):
    pipeline.ingest(archive, **options)
    assert {row["observation_id"] for row in manifest()} == {"gbif:2"}


def test_half_an_archive_is_refused(archive):
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged or incomplete"):
        pipeline.ingest(archive)
    assert not Path("dataset").exists()


def test_a_zip_of_photos_gets_the_remedy():
    with zipfile.ZipFile("photos.zip", "w") as file:
        file.writestr("Vanessa cardui/1.jpg", picture(1))
    with pytest.raises(UserError, match="unpack it"):
        pipeline.ingest("photos.zip")
