"""The page, driven in headless Chromium."""

import io
import re
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from web_support import KERNEL, PATIENCE, Estimator, blurry_photo, serving

import unblur
from unblur.web import work

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=PATIENCE * 1000)

DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def estimator(monkeypatch):
    monkeypatch.setattr(work, "deblur", estimator := Estimator())
    return estimator


@pytest.fixture
def page(browser, estimator):
    """The page, which must raise no error and ask nothing of any other server."""
    errors, requests = [], []
    with serving() as address, browser.new_page(viewport={"width": 1100, "height": 760}) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        # Playwright starts to intercept choosers a moment after the first listener is added.
        page.on("filechooser", lambda chooser: None)
        page.goto(address)
        yield page
    assert not errors
    assert all(url.startswith((address, "data:", "blob:")) for url in requests)


def drop(page, pixels, name="photo.tif"):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels)
    page.evaluate(DROP, [name, list(file.getvalue())])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page, name):
    with page.expect_download() as started:
        button(page, name).press("Enter")
    return started.value


def canvas(page):
    """The photo as it is drawn, without the empty stage round it."""
    expect(page.locator("#canvas")).to_have_attribute("aria-busy", "false")
    drawn = page.evaluate(
        """async () => {
            const blob = await new Promise((done) => document.querySelector("canvas").toBlob(done));
            return [...new Uint8Array(await blob.arrayBuffer())];
        }"""
    )
    picture = Image.open(io.BytesIO(bytes(drawn)))
    return np.array(picture.crop(picture.getbbox()))[..., :3]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def restored(kernel=KERNEL, **options):
    return unblur.deblur(blurry_photo(), "fast", kernel=kernel, device="cpu", **options).image


def test_from_a_dropped_photo_to_its_download(page, estimator, tmp_path):
    drop(page, blurry_photo())
    expect(page.locator("#step")).to_have_text("Fitting")
    expect(page.locator("#after-label")).to_have_text("Quick preview")
    expect(page.locator("#progress")).to_have_attribute("value", "0.5")
    expect(page.locator("#kernel-facts")).to_contain_text("3 \u00d7 5")
    expect(button(page, "Download")).to_be_disabled()

    button(page, "Cancel").click()
    expect(page.locator("#verdict")).to_have_text("Cancelled")
    assert estimator.left.wait(PATIENCE)

    # At 100% the photo's middle, (48, 32), is the stage's.
    button(page, "100%").click()
    stage = page.locator("#stage").bounding_box()
    x, y = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    button(page, "Select region").click()
    drag(page, (x + 32, y + 28), (x - 38, y - 27))
    estimator.finish.set()
    button(page, "Use this region").click()
    expect(page.locator("#verdict")).to_have_text("Blur removed")
    assert estimator.calls[-1]["region"] == (10, 5, 70, 55)

    result = download(page, "Download")
    assert result.suggested_filename == "photo_unblurred.tif"
    after = tifffile.imread(result.path())
    assert after.dtype == np.uint16
    np.testing.assert_allclose(np.load(download(page, "Save kernel").path()), KERNEL, atol=1e-6)

    drag(page, (x, y + 100), (x + 20, y + 100))
    halves = np.hstack([blurry_photo()[:, :68], after[:, 68:]])
    np.testing.assert_allclose(canvas(page), halves / 257, atol=0.51)

    with page.expect_response(re.compile("/tile")):
        page.get_by_label("Strength").fill("2")
    stronger = tifffile.imread(download(page, "Download").path())
    np.testing.assert_allclose(stronger, restored(strength=2, gamma=1), atol=2)

    np.save(tmp_path / "other.npy", KERNEL.T)
    with page.expect_response(re.compile("/tile")), page.expect_file_chooser() as chooser:
        button(page, "Load kernel").click()
        chooser.value.set_files(tmp_path / "other.npy")
    expect(page.locator("#verdict")).to_have_text("Blur removed")
    expect(page.locator("#kernel-facts")).to_contain_text("3 \u00d7 5")


def test_by_keyboard_in_a_narrow_window(page, estimator, tmp_path):
    page.set_viewport_size({"width": 340, "height": 640})
    tifffile.imwrite(path := tmp_path / f"{'long name ' * 9}.tif", blurry_photo())
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    chooser.value.set_files(path)
    expect(page.locator("#step")).to_have_text("Fitting")
    assert page.evaluate("document.documentElement.scrollWidth") == 340

    expect(page.locator("#canvas")).to_be_focused()
    page.keyboard.press("1")
    expect(page.locator("#zoom")).to_have_text("100%")
    for _ in range(4):
        page.keyboard.press("+")
    expect(page.locator("#zoom")).to_have_text("506%")
    before = canvas(page)
    page.keyboard.press("ArrowRight")
    assert not np.array_equal(canvas(page), before)
    for key in ("0", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "45")

    # A strength chosen during the estimate is applied when that ends.
    page.get_by_label("Strength").press("ArrowRight")
    estimator.finish.set()
    expect(page.locator("#verdict")).to_have_text("Blur removed")
    assert [call["strength"] for call in estimator.calls] == [1, 1, 1.1]

    button(page, "Select region").press("Enter")
    width, height, x, y = map(int, re.findall(r"\d+", page.inner_text("#region-facts")))
    with page.expect_request(re.compile("/estimate")) as sent:
        for key in ("ArrowLeft", "Shift+ArrowRight", "Enter"):
            page.keyboard.press(key)
    region = map(int, re.findall(r"region=(\d+)", sent.value.url))
    assert tuple(region) == (x - 5, y, width + 5, height)


def test_bad_files_get_a_message_and_names_stay_text(page, estimator):
    estimator.finish.set()
    name = "<b id=bold>x<b>.tif"
    page.evaluate(DROP, [name, list(b"words")])
    expect(page.get_by_role("alert")).to_contain_text(name)
    drop(page, blurry_photo()[:4, :4, 0])
    expect(page.locator("#verdict")).to_have_text("That did not work")
    expect(page.get_by_role("alert")).to_contain_text("8")
    drop(page, blurry_photo(), name)
    expect(page.locator("#verdict")).to_have_text("Blur removed")
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#bold")).to_have_count(0)


def test_each_page_of_a_stack_can_be_seen(page, estimator):
    estimator.finish.set()
    stack = np.moveaxis(blurry_photo(32, 40), -1, 0)[:2]
    drop(page, stack)
    expect(page.locator("#verdict")).to_have_text("Blur removed")
    button(page, "100%").click()
    with page.expect_response(re.compile("/tile.*page=1")):
        page.get_by_label("Page").press("ArrowUp")
    np.testing.assert_allclose(canvas(page)[:, :20, 0], stack[1, :, :20] / 257, atol=0.51)


def test_leaving_the_page_stops_its_job(page, estimator):
    drop(page, blurry_photo())
    expect(page.locator("#step")).to_have_text("Fitting")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    assert estimator.left.wait(PATIENCE)


def test_no_kernel_is_shown_where_none_was_applied(page, monkeypatch):
    monkeypatch.setattr(work, "deblur", unblur.deblur)
    drop(page, blurry_photo(32, 40))  # too small to search
    expect(page.locator("#verdict")).to_have_text("Not sure about this one")
    expect(page.locator("#kernel-facts")).to_have_text("None has been applied.")
    expect(page.locator("#kernel")).to_be_hidden()
