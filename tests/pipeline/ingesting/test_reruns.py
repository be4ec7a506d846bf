"""What ingest remembers must change nothing but its speed. A twin workspace, made to read everything, is the judge."""

import os
from pathlib import Path
from random import Random

import pytest

import pipeline
from pipeline.ingesting import folders, rows
from pipeline.sources import url_table
from pipeline.workspace import open_workspace
from tests.servers.pictures import picture

SPECIES = ["Vanessa cardui", "Pieris rapae", "Aglais io", "Monarch"]


def assert_twins_agree(manifest, *inputs, **options):
    quick = pipeline.ingest(*inputs, workspace="quick", **options)
    with open_workspace("slow", create=True) as ws:
        ws.catalog.execute("DELETE FROM memory WHERE key GLOB 'folder.*' OR key GLOB 'table.*' OR key GLOB '*.counts'")
    assert quick == pipeline.ingest(*inputs, workspace="slow", **options)
    assert manifest("quick") == manifest("slow")
    return quick


def interrupted(monkeypatch, step, *inputs):
    """Both twins are stopped just after this step has written its rows."""
    work = getattr(rows, step)

    def stop(catalog, *arguments):
        work(catalog, *arguments)
        catalog.execute("SELECT 1").connection.commit()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rows, step, stop)
        for twin in "quick", "slow":
            with pytest.raises(KeyboardInterrupt):
                pipeline.ingest(*inputs, workspace=twin)


@pytest.mark.parametrize("seed", range(2))
def test_any_change_to_a_folder_is_noticed(seed, write, manifest, monkeypatch):
    random = Random(seed)

    def fresh():
        return f"photos/{random.choice(SPECIES)}/{random.getrandbits(32)}.jpg"

    def some():
        return random.choice(sorted(path for path in Path("photos").glob("*/*.jpg") if not path.is_symlink()))

    def edit():
        status = (path := some()).stat()
        path.write_bytes(picture(random.random()))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def kill():
        write(fresh())
        interrupted(monkeypatch, "add_local_records", "photos")

    for species in SPECIES * 2:
        write(f"photos/{species}/{random.getrandbits(32)}.jpg")
    changes = [
        lambda: write(fresh()),
        lambda: write(fresh(), "<html>"),
        lambda: some().unlink(),
        lambda: some().rename(fresh()),
        lambda: write("photos/metadata.csv", f"file,observer\n{some().name},{random.random()}\n"),
        lambda: Path("photos/metadata.csv").unlink(missing_ok=True),
        lambda: assert_twins_agree(manifest, "photos/Aglais io", credit=str(random.random())),
        lambda: assert_twins_agree(manifest, "photos", license=random.choice(["CC0", "CC BY 4.0"])),
        lambda: [write(f"{twin}/names.csv", "name,species\nMonarch,Danaus plexippus\n") for twin in ("quick", "slow")],
        lambda: assert_twins_agree(manifest),
        edit,
        kill,
    ]
    assert_twins_agree(manifest, "photos")
    for change in random.sample(changes, len(changes)):
        change()
        assert_twins_agree(manifest, "photos")
        assert assert_twins_agree(manifest, "photos").new == 0


def test_an_unchanged_folder_is_only_listed_unless_a_file_could_not_be_read(write, monkeypatch):
    write("photos/Monarch/1.jpg")
    write("photos/Aglais io/raw.nef")
    first = pipeline.ingest("photos")
    with monkeypatch.context() as patch:
        patch.setattr(folders, "describe_folder", None)
        again = pipeline.ingest("photos")
    assert (again.notes, again.unresolved) == (first.notes, first.unresolved) and again.notes and again.unresolved

    write("photos/Monarch/2.jpg")
    opened = Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, *a, **k: opened(Path("/") if path.name == "2.jpg" else path, *a, **k))
        assert pipeline.ingest("photos").failed == {"cannot be read": 1}
    assert pipeline.ingest("photos").new == 1


@pytest.mark.parametrize("seed", range(2))
def test_any_change_to_a_table_is_noticed(seed, services, write, manifest, monkeypatch):
    services.routes["/img/*"] = lambda request: picture(request.path)
    monkeypatch.setattr(url_table, "SAMPLE_ROWS", 3)
    random = Random(seed)

    def row(url=None, species=None):
        url = url or f"{services.url}/img/{random.getrandbits(32)}"
        return [url, species or random.choice(SPECIES[:2]), random.choice(["CC0", "CC BY-ND"]), str(random.random())]

    def save():
        return write("urls.csv", "\n".join(map(",".join, [["image url", "species", "license", "observer"], *table])))

    def kill():
        table.append(row())
        interrupted(monkeypatch, "add_records", save())

    table = [[f"{services.url}/img/first", SPECIES[0], "CC0", ""], *(row() for _ in range(5))]
    changes = [
        lambda: table.extend([row(), row()]),
        lambda: table.extend([row(), ["", SPECIES[0], "", ""]]),
        lambda: table.append(row(*table[1][:2])),  # the first of two rows holds
        lambda: table.append(row(table.pop()[0], "Aglais io")),
        lambda: table.__setitem__(2, row(*table[2][:2])),
        lambda: table.insert(1, row()),
        lambda: table.pop(3),
        lambda: assert_twins_agree(manifest, save(), allow_licenses="cc"),
        kill,
    ]
    assert_twins_agree(manifest, save())
    for change in random.sample(changes, len(changes)):
        change()
        assert_twins_agree(manifest, save())

    described, calls = url_table.described, []
    monkeypatch.setattr(url_table, "described", lambda *a, **k: calls.append(1) or described(*a, **k))
    table.append([f"{services.url}/img/last", SPECIES[0], "CC0", ""])
    assert pipeline.ingest(save(), workspace="quick").new == len(calls) == 1


def test_a_corrected_slip_is_forgotten_once_no_list_has_it(services, write):
    services.add_observation("Vanessa cardui", [picture(1)])
    one, other = (
        write("one.txt", "Vanessa cardui\nPieris rapea\n"),
        write("other.txt", "Vanessa cardui\nPieris rapea\n"),
    )
    pipeline.ingest(one, other)
    for corrected, left in (one, 1), (other, 0):
        corrected.write_text("Vanessa cardui\nPieris rapae\n")
        pipeline.ingest(corrected)
        assert (
            pipeline.status().unresolved_names == Path("dataset/names.csv").read_text("utf-8").count("rapea,") == left
        )
