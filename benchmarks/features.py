"""Time each feature through the API, the command and the page, in CPU seconds on one thread.

    python benchmarks/features.py --sizes small --only stars,report --routes command

docs/speed.md says what each figure covers.
"""

import argparse
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil
import torch
from scipy import ndimage
from speed import GAMMA, add_lists, on_threads, scene, simulated, timed, watch
from stacks import simulate

import unblur
from unblur import files
from unblur.blur.simulate import shake_kernel
from unblur.pictures import deblur_picture
from unblur.report import Run, write_report


class Size(NamedTuple):
    height: int
    width: int
    shake: int
    stack: tuple[int, int, int]


class Feature(NamedTuple):
    source: str
    options: dict[str, Any]
    routes: tuple[str, ...] = ("api", "command", "page")


SIZES = {"small": Size(520, 780, 19, (16, 160, 160)), "large": Size(2000, 3000, 37, (32, 256, 256))}
SAVED = {"kernel": Path("blur.npz")}
PART = (200, 150, 240, 160)
FEATURES = {
    "sharp": Feature("sharp.jpg", {}),
    "folder": Feature("folder", {}, ("command",)),
    "saved-blur": Feature("blurry.jpg", SAVED),
    "strength": Feature("blurry.jpg", SAVED | {"strength": 0.7}, ("api", "page")),
    "report": Feature("blurry.jpg", SAVED, ("api", "command")),
    "part": Feature("part.jpg", {"only": PART, "method": "fast"}),
    "stars": Feature("stars.fits", {}),
    "stack": Feature("stack.tif", {"kernel": Path("psf.npy")}),
    "first-preview": Feature("blurry.jpg", {}, ("page",)),
    "typed-preview": Feature("blurry.jpg", {}, ("page",)),
}
FOLDER_PHOTOS = 6
UNBLUR = (sys.executable, "-m", "unblur")
#: Seconds between the page's questions, and pixels across its view of the photo.
POLL, VIEW = 0.2, 1500
State = dict[str, Any]


def prepare(size: Size) -> None:
    """Write the inputs in the current folder."""
    sharp, random = scene(size.height, size.width), np.random.default_rng(0)
    blurry, part = simulated(sharp, size.shake), sharp.copy()
    x, y, width, height = PART
    box = np.s_[y : y + height, x : x + width]
    part[box] = ndimage.uniform_filter1d(sharp[box], 15, axis=1)
    for name, pixels in {"sharp": sharp, "blurry": blurry, "part": part}.items():
        files.write(f"{name}.jpg", [pixels])
    Path("folder").mkdir()
    for number in range(FOLDER_PHOTOS):
        shutil.copy("sharp.jpg", f"folder/{number}.jpg")
    given = unblur.deblur(
        blurry[:256, :256], kernel=shake_kernel(size.shake), gamma=GAMMA, method="fast"
    )
    files.write_blurs(SAVED["kernel"], [given.blur])

    light, count = np.zeros(sharp.shape[:2]), size.height * size.width // 4000
    light[tuple(random.integers(0, light.shape, (count, 2)).T)] = np.geomspace(2e3, 4e5, count)
    counts = random.poisson(400 + ndimage.gaussian_filter(light, (1.8, 2.2)))
    files.write("stars.fits", [counts.astype(np.float32)])

    block, psf, _ = simulate("filaments", 0)
    stack = np.pad(block, [(0, side) for side in size.stack], "symmetric")
    files.write("stack.tif", list(stack[tuple(map(slice, size.stack))].astype(np.uint16)))
    np.save("psf.npy", psf)


def through_api(name: str) -> tuple[float, str]:
    source, options, _ = FEATURES[name]
    picture, results = files.read(source), []

    def restore() -> unblur.Result:
        results[:] = deblur_picture(picture, **options)
        return results[0]

    row = timed(restore)
    if name == "report":
        run = Run(Path(source), None, options, row["seconds"])
        row = timed(partial(write_report, Path("report.html"), picture, results, run))
    return row["cpu_seconds"], row["status"]


def through_command(name: str) -> tuple[float, str]:
    source, options, _ = FEATURES[name]
    words = [*UNBLUR, source, "-o", "out/", "--overwrite"]
    for flag, value in options.items():
        words += [f"--{flag}", ",".join(map(str, value)) if isinstance(value, tuple) else value]
    if name == "report":
        words += ["--report", "report.html"]
    row = watch(words, argparse.Namespace(threads=1, limit=600))[0]
    return row.get("cpu_seconds", math.nan), row.get("status", "")


class Page:
    """Makes a browser's requests, and counts the time of the server and its worker."""

    def __init__(self, client: httpx.Client, server: psutil.Process) -> None:
        self.client, self.server, self.photo = client, server, {}

    def spent(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in [self.server, *self.server.children()])

    def ask(self, method: str, path: str = "", **request: Any) -> httpx.Response:
        address = f"api/photos/{self.photo['id']}{path}"
        return self.client.request(method, address, **request).raise_for_status()

    def open(self, source: str) -> None:
        upload = {"params": {"name": source}, "content": Path(source).read_bytes()}
        self.photo = self.client.post("api/photos", **upload).json()["pages"][0]
        self.show(0)

    def show(self, version: int) -> None:
        """Fetch the tiles that fill the view."""
        level = max(0, math.floor(math.log2(self.photo["width"] / VIEW)))
        span = self.photo["tile"] << level
        sides = (range(math.ceil(self.photo[side] / span)) for side in ("width", "height"))
        for column, row in itertools.product(*sides):
            place = {"level": level, "column": column, "row": row}
            self.ask("GET", "/tile", params={"version": version} | place)

    def job(self, path: str, until_preview: bool = False, **request: Any) -> State:
        """Start one, and show what it makes."""
        state = self.ask("POST", path, **request).json()
        while state["job"]["state"] == "running" and not (until_preview and state["preview"]):
            time.sleep(POLL)
            state = self.ask("GET").json()
        if state["preview"]:
            self.ask("GET", "/preview", params={"version": state["preview"]["version"]})
            return {"status": "previewed"}
        if not state["results"]:
            raise RuntimeError(state["job"]["error"])
        self.show(state["results"][-1]["version"])
        return state["results"][-1]

    def restore(self, options: dict[str, Any]) -> State:
        if path := options.get("kernel"):
            return self.job("/blur", params={"name": path.name}, content=path.read_bytes())
        marks = [{"box": options["only"]}] if "only" in options else []
        return self.job("/restore", json=options | {"only": marks})

    def time(self, name: str) -> tuple[float, str]:
        source, options, _ = FEATURES[name]
        start = self.spent()
        self.open(source)
        if name == "first-preview":
            made = self.job("/restore", until_preview=True, json={})
        elif name == "typed-preview":
            view = {"page": 0, "box": (0, 0, VIEW, VIEW * 2 // 3), "block": 1}
            recipe, start = {"typed": {"shape": "disc", "size": 9}}, self.spent()
            made = self.job("/preview", json={"recipe": recipe, "viewport": view})
        else:
            made = self.restore(options)
        if name == "strength":
            change, start = {"number": made["number"], "strength": options[name]}, self.spent()
            made = self.job("/adjust", params=change)
        seconds = self.spent() - start
        self.ask("DELETE")
        return seconds, made["status"]


@contextmanager
def serving() -> Iterator[Page]:
    words = [*UNBLUR, "serve", "--no-browser"]
    with psutil.Popen(words, stderr=subprocess.PIPE, text=True, env=on_threads(1)) as server:
        try:
            address = next(w for w in server.stderr.readline().split() if w.startswith("http"))
            with httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
                yield Page(client, server)
        finally:
            server.terminate()


def measure(size: str, route: str, names: list[str], call: Callable[[str], Any]) -> None:
    for name in names:
        if name not in FEATURES or route in FEATURES[name].routes:
            seconds, status = call(name)
            print(f"{size:6} {route:8} {name:14} {seconds:6.2f}  {status}".rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_lists(parser, sizes=[*SIZES], only=[*FEATURES], routes=["api", "command", "page"])
    options = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(SIZES[size])
            for route, call in {"api": through_api, "command": through_command}.items():
                if route in options.routes:
                    measure(size, route, options.only, call)
            if "page" in options.routes:
                with serving() as page:
                    measure(size, "page", ["start"], lambda _: (page.spent(), ""))
                    page.time("typed-preview")  # by when the worker has loaded its libraries
                    measure(size, "page", options.only, page.time)


if __name__ == "__main__":
    main()
