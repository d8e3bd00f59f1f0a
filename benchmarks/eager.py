"""Time a step of `debid-paper` on CUDA, as shipped and in plain eager float32, in one run.

    python benchmarks/eager.py

The picture is the DEBID paper's timing case: 512x512, grey, with a kernel size of 75.
"""

import time
from unittest.mock import patch

import numpy as np
import torch
from torch.nn.functional import interpolate

import unblur

FIRST, LAST = 50, 250  # the steps before are for warming up


def milliseconds() -> float:
    clock = []

    def note(_: unblur.Progress) -> None:
        if len(clock) in (FIRST, LAST):
            torch.cuda.synchronize()
        clock.append(time.perf_counter())

    picture = np.random.default_rng(0).random((512, 512))
    unblur.deblur(picture, "debid-paper", 75, steps=LAST + 1, device="cuda", progress=note)
    return 1000 * (clock[LAST] - clock[FIRST]) / (LAST - FIRST)


if __name__ == "__main__":
    shipped = milliseconds()
    with (
        patch("unblur.methods.debid.heads.ImageHeads.hasten"),
        patch(
            "unblur.methods.debid.generators.enlarged",
            lambda x, shape: interpolate(x, shape, mode="bilinear"),
        ),
    ):
        eager = milliseconds()
    print(torch.cuda.get_device_name())
    print(f"{shipped:.1f} ms a step; in eager float32 {eager:.1f}: {eager / shipped:.2f} times")
