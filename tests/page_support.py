"""A browser on the page. Test files take its fixtures by importing them."""

import io
import re
import shutil
import time
from contextlib import contextmanager

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from web_support import PATIENCE, blurry_photo, serving, tiff

expect.set_options(timeout=PATIENCE * 1000)

WIDE, NARROW = {"width": 1000, "height": 720}, {"width": 400, "height": 700}
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
READ_CANVAS = """async () => {
    await new Promise(requestAnimationFrame);
    const blob = await new Promise((done) => document.querySelector("canvas").toBlob(done));
    return [...new Uint8Array(await blob.arrayBuffer())];
}"""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def context(playwright):
    browser = playwright.chromium.launch(
        executable_path=program("chromium"), args=["--disable-gpu"]
    )
    return browser.new_context(viewport=WIDE)


@pytest.fixture(scope="module")
def host():
    with serving() as host:
        yield host


@pytest.fixture
def tab(context, host, estimator):
    with Tab.opened(context, host.address) as tab:
        yield tab
    estimator.finish.set()


class Tab:
    """The page, as a user works it."""

    def __init__(self, page):
        self.page = page

    @classmethod
    @contextmanager
    def opened(cls, context, address):
        """The page must raise no error, and ask nothing of any other server."""
        errors, requests = [], []
        with context.new_page() as page:
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: requests.append(request.url))
            # Playwright starts to intercept choosers a moment after the first listener is added.
            page.on("filechooser", lambda chooser: None)
            page.goto(address)
            yield cls(page)
        assert not errors
        assert all(url.startswith((address, "data:", "blob:")) for url in requests)

    def __getitem__(self, id):
        return self.page.locator(f"#{id}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        """As a mouse does, without Playwright's wait for the page to stop moving."""
        expect(self.button(name)).to_be_enabled()
        self.button(name).click(force=True)

    def drop(self, content=None, name="photo.tif"):
        content = blurry_photo() if content is None else content
        content = content if isinstance(content, bytes) else tiff(content)
        self.page.evaluate(DROP, [name, list(content)])

    def open(self, content=None, name="photo.tif", verdict="Blur removed"):
        self.drop(content, name)
        expect(self["name"]).to_have_text(name)
        self.says(verdict)

    def says(self, verdict):
        expect(self["verdict"]).to_have_text(verdict)

    def load_blur(self, name, content):
        with self.page.expect_file_chooser() as chooser:
            self.press("Load blur")
        chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})

    def set_strength(self, strength):
        self.page.get_by_label("Strength").fill(str(strength))

    def download(self, name="Download"):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value

    def result(self):
        return tifffile.imread(self.download().path())

    def canvas(self, complete=True):
        """The photo as it is drawn, without the empty stage round it."""
        if complete:
            expect(self["canvas"]).to_have_attribute("aria-busy", "false")
        picture = Image.open(io.BytesIO(bytes(self.page.evaluate(READ_CANVAS))))
        return np.array(picture.crop(picture.getbbox()))[..., :3]

    def drag(self, *points, release=True):
        """Through points of a photo that is 96 px wide."""
        self.page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        photo = self["overlay"].bounding_box()
        scale = photo["width"] / 96
        first, *others = [(photo["x"] + x * scale, photo["y"] + y * scale) for x, y in points]
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point)
        if release:
            self.page.mouse.up()

    def hold(self, pattern):
        """Delay matching requests. Gives a function that waits for one, and one to let them go."""
        held, pattern = [], re.compile(pattern)
        self.page.route(pattern, lambda route: held.append(route))

        def arrival():
            for _ in range(100 * PATIENCE):
                if held:
                    return
                self.page.wait_for_timeout(10)
            raise TimeoutError(pattern)

        def release():
            self.page.route(pattern, lambda route: route.continue_())
            for route in held:
                route.continue_()

        return arrival, release

    @contextmanager
    def failing(self, pattern):
        self.page.route(pattern := re.compile(pattern), lambda route: route.abort())
        yield
        self.page.unroute(pattern)
