"""The page of a run with 3,000 species, in Chromium. The run's files are those of version 0.1."""

from benchmarks.evaluate_scale import evaluate_without_forward_pass, make_dataset, make_run
from pipeline.evaluation import embeddings
from tests.browser import reading

MARKUP = '"><script>document.title="run"</script><img src=x id=planted> $\\frac$ {{ 1 }}'


def test_the_page_is_small_offline_and_readable_and_markup_stays_text(tmp_path, monkeypatch):
    names = [f"Genus{number // 5:03} species{number}" for number in range(3000)]
    names[:2] = f"=Genus000 {MARKUP}", "Genus000 黄凤蝶"
    dataset = make_dataset(names, 6000).assign(attribution=MARKUP, source=MARKUP)
    dataset["family"] = dataset.family.replace("Family00idae", "$\\frac$<b id=planted>")
    make_run(tmp_path, dataset, "mobilenetv3_small_050", 64)
    monkeypatch.setattr(embeddings, "SILHOUETTE_CROPS", 500)
    monkeypatch.setattr(embeddings, "UMAP_CROPS", 200)
    result = evaluate_without_forward_pass(tmp_path, width=16)
    assert result.report.stat().st_size < 20e6
    assert "\n\"'=Genus000 " in (result.folder / "species.csv").read_text("utf-8")

    with reading(result.report) as page:
        assert (page.title(), page.locator("#planted").count()) == ("made-up", 0)
        assert page.locator(".chart").count() == 6
        assert page.locator(".photo small").first.get_attribute("title") == f"{MARKUP}, CC-BY"
        text = " ".join(page.locator("#embeddings").inner_text().split())
        assert "a random sample of 500 crops" in text and "a random sample of 200 crops" in text
        assert "12 pending crops" in page.locator(".warning").inner_text()

        for _ in "ascending", "descending":
            page.locator("#species th", has_text="Crops scored").click()
        commonest = dataset.species.value_counts().index[0]
        assert page.locator("#species td").first.inner_text() == commonest
        page.locator("#species input").fill("<SCRIPT>")
        found = page.locator("#species tr:not([hidden]) td:first-child").all_inner_texts()
        assert names[0] in found and len(found) < 5  # and the species that were taken for it
