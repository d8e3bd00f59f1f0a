"""What the tests of the server and of the page share."""

import io
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pytest
import tifffile
import torch
import uvicorn
from scipy import ndimage

import unblur
from unblur import deblur
from unblur.web import jobs
from unblur.web.app import create_app

KERNEL = np.array([[0, 1, 0, 0, 0], [1, 2, 2, 1, 0], [0, 0, 0, 2, 1]]) / 10
#: Seconds after which a wait is taken for a hang.
PATIENCE = 60


class SameProcess:
    """Stands in for the worker process, which takes seconds to start and sees no patches."""

    def run(self, function, *arguments, **options):
        return function(*arguments, **options)

    def close(self):
        pass


class Host:
    """A real server on a thread of this process, which can be stopped and started again."""

    def __init__(self):
        self.port = 0

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}/"
        self.server = uvicorn.Server(uvicorn.Config(create_app("cpu"), log_config=None, ws="none"))
        self.thread = threading.Thread(target=self.server.run, args=[[listener]])
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@contextmanager
def serving(worker=SameProcess):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "Worker", worker)
        host = Host()
        host.start()
        try:
            yield host
        finally:
            host.stop()


def blurry_photo(height=64, width=96):
    """16-bit colour blocks, blurred by `KERNEL`."""
    blocks = np.random.default_rng(0).uniform(0.1, 0.9, (height // 8, width // 8, 3))
    blurry = ndimage.convolve(blocks.repeat(8, 0).repeat(8, 1), KERNEL[..., None])
    return (blurry * 65535).astype(np.uint16)


def saved(save, array, **options):
    """The bytes of a file."""
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


def tiff(pixels, **options):
    return saved(tifffile.imwrite, pixels, **options)


def darkened(pixels, strength=1.0):
    """What `Estimator` makes of a picture, so that a glance tells which strength it had."""
    return (pixels * (1 - strength / 4)).astype(pixels.dtype)


@dataclass(frozen=True)
class ResultWithParts(unblur.Result):
    parts: tuple = ()


class Estimator:
    """Stands in for `deblur`, so that a test sets the pace and the verdict. It finds `KERNEL`.

    Any run but a `fast` one reports progress for as long as `finish` is clear. Each estimate takes
    its status from `verdicts`, and is `deblurred` when those are used up. With `real` set, it
    restores as the library does; otherwise it gives `darkened`.
    """

    def __init__(self):
        self.calls, self.verdicts, self.parts, self.real = [], [], (), False
        self.started, self.finish, self.left = (threading.Event() for _ in range(3))
        self.finish.set()

    def __call__(self, image, progress, **options):
        self.calls.append({"shape": image.shape, **options})
        if options.get("method") != "fast":
            self._wait(progress)
        progress(unblur.Progress("finishing", 1.0))
        if self.real:
            kernel = KERNEL if options["kernel"] is None else options["kernel"]
            return deblur(image, **(options | {"kernel": kernel, "region": None}))
        estimating = options.get("method", "fast") != "fast"
        status = self.verdicts.pop(0) if estimating and self.verdicts else "deblurred"
        pixels = darkened(image, options["strength"]) if status == "deblurred" else image
        blur = unblur.Uniform.of(KERNEL)
        result = ResultWithParts(pixels, blur, status, f"It is {status}.", parts=self.parts)
        if only := options.get("only"):
            return replace(result, parts=tuple(unblur.Part(_box(a), True, KERNEL) for a in only))
        return result

    def _wait(self, progress):
        self.left.clear()
        try:
            while not self.finish.wait(0.01):
                progress(unblur.Progress("fitting", 0.1, torch.tensor(KERNEL.T)))
                self.started.set()
        finally:
            self.left.set()


def _box(area):
    if isinstance(area, tuple):
        return area
    ((rows, columns),) = ndimage.find_objects(area.astype(int))
    return columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start


@pytest.fixture
def estimator(monkeypatch):
    monkeypatch.setattr(unblur, "deblur", estimator := Estimator())
    return estimator
