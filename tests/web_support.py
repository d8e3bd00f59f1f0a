"""What the tests of the server and of the page share."""

import socket
import threading
from contextlib import contextmanager

import numpy as np
import torch
import uvicorn
from scipy import ndimage

from unblur import Progress, deblur
from unblur.web.app import create_app

KERNEL = np.array([[0, 1, 0, 0, 0], [1, 2, 2, 1, 0], [0, 0, 0, 2, 1]]) / 10
#: Seconds after which a wait is taken for a hang.
PATIENCE = 120


@contextmanager
def serving():
    """The address of a real server, run on a thread of this process."""
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app("cpu"), log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()


def blurry_photo(height=64, width=96):
    """16-bit colour blocks, blurred by `KERNEL`."""
    blocks = np.random.default_rng(0).uniform(0.1, 0.9, (height // 8, width // 8, 3))
    blurry = ndimage.convolve(blocks.repeat(8, 0).repeat(8, 1), KERNEL[..., None])
    return (blurry * 65535).astype(np.uint16)


class Estimator:
    """Stands in for `deblur` so that a test sets the pace: it always finds `KERNEL`.

    The full estimate reports progress until `finish` is set. Restorations are the real ones.
    """

    def __init__(self):
        self.calls = []
        self.started, self.finish, self.left = (threading.Event() for _ in range(3))

    def __call__(self, image, **options):
        self.calls.append(options)
        if options.get("method", "fast") != "fast":
            self.left.clear()
            try:
                while not self.finish.wait(0.02):
                    options["progress"](Progress("fitting", 0.5, torch.tensor(KERNEL.T)))
                    self.started.set()
            finally:
                self.left.set()
        return deblur(image, **{"kernel": KERNEL, "gamma": 1.0, **options, "method": "fast"})
