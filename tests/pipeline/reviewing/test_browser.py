import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pipeline.reviewing.kit import ADMIRAL

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 90_000


@pytest.fixture
def page(tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), lambda route: route.abort())
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        page.screenshot(path=tmp_path / "last.png")
        browser.close()


def tick(page, species, doubt):
    tile = page.locator("[data-cy=looker]:visible").filter(has_text=species).filter(has_text=doubt)
    tile.hover()
    tile.click(position={"x": 12, "y": 12})
    expect(page.locator("[data-cy=selection-count-container]")).to_have_text("1")


def test_a_crop_rejected_and_one_relabelled_in_chromium_are_in_the_dataset_after_a_kill(collection, start_review, page):
    rejected, relabelled = collection.id("Danaus3"), collection.id("Pieris1")
    collection.sql("UPDATE crops SET x1 = 40, y1 = 40 WHERE sample_id = ?", rejected)
    before = collection.dataset()
    assert rejected in before.index and relabelled not in before.index

    app = start_review("--wait", "120")
    page.goto(app.url)
    page.get_by_role("button", name="Dismiss").click()  # FiftyOne's advertisement
    tiles = page.locator("[data-cy=looker]:visible")
    expect(tiles).to_have_count(6)

    tick(page, "Danaus plexippus", "too small")
    page.get_by_role("button", name="Reject").click()
    expect(tiles).to_have_count(5)

    tick(page, "Pieris rapae", "label conflict")
    page.get_by_role("button", name="Change species").click()
    page.get_by_placeholder("Type or select a value").press_sequentially("atal")
    page.get_by_role("option", name=ADMIRAL).click()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Species changed: 1 change saved.")).to_be_visible()

    app.end()  # kill -9, on the command, the App and MongoDB
    after = collection.dataset()
    assert rejected not in after.index
    assert after.loc[relabelled, "species"] == ADMIRAL
    assert collection.manifest("crops").loc[[rejected, relabelled], "decided_by"].tolist() == ["ann", "ann"]
