"""The main flow in an ordinary Firefox, over WebDriver BiDi: Playwright needs its own build."""

# ruff: noqa: F401, F811  (fixtures are imported)

import base64
import io
import json
import subprocess

import numpy as np
import pytest
import tifffile
from page_support import host, program, wait_until
from PIL import Image
from web_support import PATIENCE, blurry_photo, darkened, estimator
from websockets.sync.client import connect

from unblur import files


class Firefox:
    """One tab. Elements are named by their ids, and input is the browser's own, not a script's."""

    def __init__(self, socket):
        self.socket = socket
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        answer = json.loads(self.socket.recv(PATIENCE))
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, id, attribute=""):
        expression = f"document.getElementById('{id}'){attribute}"
        options = {"target": {"context": self.tab}, "awaitPromise": False}
        return self.call("script.evaluate", expression=expression, **options)["result"]

    def shows(self, id, text):
        wait_until(lambda: text in self.evaluate(id, ".textContent")["value"])

    def choose(self, id, path):
        self.call("input.setFiles", context=self.tab, element=self.evaluate(id), files=[str(path)])

    def perform(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.call("input.performActions", context=self.tab, actions=[source])

    def drag(self, id, start, end):
        """Between offsets from the middle of an element."""
        origin = {"type": "element", "element": self.evaluate(id)}
        first, last = (
            {"type": "pointerMove", "x": x, "y": y, "origin": origin} for x, y in (start, end)
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.perform("pointer", first, down, last, up)

    def press(self, id):
        wait_until(lambda: self.evaluate(id, ".ariaDisabled").get("value") != "true")
        self.drag(id, (0, 0), (0, 0))


@pytest.fixture
def firefox(tmp_path):
    """It saves downloads in `tmp_path`."""
    (profile := tmp_path / "profile").mkdir()
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
        "browser.download.alwaysOpenPanel": False,
        "dom.ipc.processPrelaunch.enabled": False,
    }
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [
        program("firefox-esr"),
        "--headless",
        "--remote-debugging-port=0",
        "--profile",
        profile,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            wait_until(lambda: announced.exists() and announced.read_text())
            port = json.loads(announced.read_text())["ws_port"]
            with connect(
                f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=PATIENCE
            ) as socket:
                yield Firefox(socket)
        finally:
            process.kill()


def test_from_a_chosen_photo_to_its_downloads(firefox, host, estimator, tmp_path):
    def download(id, name):
        firefox.press(id)
        path = tmp_path / name
        wait_until(
            lambda: path.exists() and path.stat().st_size and not any(tmp_path.glob("*.part"))
        )
        return path

    tifffile.imwrite(tmp_path / "photo.tif", blurry_photo())
    firefox.call("browsingContext.navigate", context=firefox.tab, url=host.address, wait="complete")
    estimator.finish.clear()
    firefox.choose("photo-file", tmp_path / "photo.tif")
    firefox.shows("after-label", "Quick preview")
    firefox.press("cancel")
    firefox.shows("verdict", "Cancelled")

    estimator.finish.set()
    firefox.press("select")
    firefox.press("actual")
    firefox.drag("canvas", (-38, -22), (32, 28))
    firefox.press("use-marks")
    firefox.shows("origin", "70 \u00d7 50 px at 10, 1")
    firefox.press("strength")
    firefox.shows("strength-value", "1.5")
    after = darkened(blurry_photo(), 1.5)
    np.testing.assert_array_equal(
        tifffile.imread(download("download", "photo_unblurred.tif")), after
    )

    wait_until(lambda: firefox.evaluate("canvas", ".ariaBusy")["value"] == "false")
    url = firefox.evaluate("canvas", ".toDataURL()")["value"]
    drawn = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    halves = np.hstack([blurry_photo()[:, :48], after[:, 48:]])
    np.testing.assert_allclose(
        np.array(drawn.crop(drawn.getbbox()))[..., :3], halves / 257, atol=0.51
    )

    blur = download("save-blur", "photo_blur.npz")
    assert len(files.read_blurs(blur)) == 1
    firefox.choose("blur-file", blur)
    firefox.shows("origin", "From photo_blur.npz")

    firefox.press("only")
    firefox.press("brush")
    firefox.drag("canvas", (-20, 0), (20, 0))
    firefox.press("use-marks")
    firefox.shows("origin", "on 1 part")
    assert estimator.calls[-1]["only"][0][32, 28:68].all()
    assert firefox.evaluate("problem", ".hidden")["value"]
