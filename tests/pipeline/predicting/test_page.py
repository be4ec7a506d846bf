import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import pipeline
from detector.boxes import Box
from tests.pipeline.predicting.kit import BLUE, CREDIT, MONARCH, WHITE, jpeg, pair, serving

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 90_000


@pytest.fixture
def phone(root, tmp_path):
    """A page, and the link to open. Nothing may be asked of any other address, and no script may fail."""
    with serving(workspace=root, token="a-token-of-my-own") as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, faults = browser.new_page(**PHONE), []
        own = (link.partition("?")[0], "blob:", "data:")
        page.route(lambda url: not url.startswith(own), lambda route: (faults.append(route.request), route.abort()))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page, link
        page.screenshot(path=tmp_path / "last.png")
        browser.close()
    assert not faults


def choose(page, button, contents):
    with page.expect_file_chooser() as chooser:
        page.get_by_text(button, exact=True).tap()
    chooser.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": contents})


def test_a_phone_uploads_a_photo_reads_its_lineage_corrects_it_and_clears_its_history(phone, root):
    (page, link), (photo, boxes) = phone, pair()
    page.goto(link)
    choose(page, "Upload", b"not a photo")
    expect(page.get_by_role("alert")).to_contain_text("not an image")

    choose(page, "Take a photo", jpeg(photo))
    expect(page.locator(".box")).to_have_count(2)
    page.locator("#photo").evaluate("photo => photo.decode()")
    frame = page.locator("#photo").bounding_box()
    left, right = sorted(page.locator(".box").all(), key=lambda box: box.bounding_box()["x"])
    for element, true_box in zip((left, right), boxes, strict=True):
        at, scale = element.bounding_box(), photo.width / frame["width"]
        x, y = (at["x"] - frame["x"]) * scale, (at["y"] - frame["y"]) * scale
        assert Box(x, y, x + at["width"] * scale, y + at["height"] * scale).iou(true_box) > 0.6

    ranks = page.get_by_role("table", name="Lineage").get_by_role("row")
    right.tap()
    expect(ranks).to_contain_text(["Lycaenidae", "Polyommatinae", "Polyommatus", BLUE])
    left.tap()
    expect(ranks).to_contain_text(["Nymphalidae", "Danainae", "Danaus", MONARCH])
    expect(ranks.last).to_be_in_viewport()
    expect(page.locator("figcaption").first).to_have_text(f"{CREDIT}, CC-BY-4.0")
    assert page.get_by_alt_text(MONARCH).first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    page.get_by_role("combobox").select_option(WHITE)
    page.get_by_role("button", name="Correct and send").tap()
    expect(page.get_by_role("status")).to_contain_text(f"Sent as {WHITE}")
    assert pipeline.status(workspace=root).crops["pending"] == 1

    page.reload()
    page.locator("#history button").tap()
    expect(page.locator(".box")).to_have_count(2)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear history").tap()
    expect(page.locator("#history button")).to_have_count(0)
    expect(page.locator("#photo")).to_be_hidden()

    page.get_by_role("link", name="API").tap()
    expect(page.get_by_role("button", name="POST /api/predict").first).to_be_visible()
