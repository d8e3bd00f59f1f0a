import os

import numpy as np
import pytest
import torch
from published_support import blurred, likeness, psnr, scene, task_of
from scipy import ndimage
from skimage import data

from unblur.errors import Cancelled
from unblur.papers import selfdeblur as module
from unblur.papers.selfdeblur import selfdeblur
from unblur.progress import Reporter
from unblur.settings import SelfDeblurSettings


@pytest.mark.skipif("UNBLUR_SLOW" not in os.environ, reason="takes minutes; set UNBLUR_SLOW=1")
def test_finds_a_lopsided_kernel_from_noise():
    sharp = (data.camera()[60:316, 170:426] / 255).reshape(64, 4, 64, 4).mean((1, 3))
    estimate = selfdeblur(task_of(blurred(sharp), kernel_size=9, steps=1000), SelfDeblurSettings())
    before, after = psnr(blurred(sharp), sharp), psnr(estimate.sharp[0], sharp)
    print(f"{before:.1f} dB to {after:.1f} dB, MNC {likeness(estimate.kernel):.3f}")
    assert likeness(estimate.kernel) > 0.9 > likeness(estimate.kernel.flip(0, 1))
    assert after > before + 6


def test_a_small_copy_trains_both_generators_to_explain_the_picture(monkeypatch):
    monkeypatch.setattr(module, "WIDTH", 16)
    monkeypatch.setattr(module, "LEVELS", 2)
    blurry = blurred(scene((32, 32)))
    estimate = selfdeblur(task_of(blurry, kernel_size=9, steps=200), SelfDeblurSettings())
    again = ndimage.convolve(estimate.sharp[0][0].numpy(), estimate.kernel.numpy())
    assert np.std((again - blurry)[4:-4, 4:-4]) < 0.2 * np.std(blurry)
    assert estimate.kernel.max() > 2 * estimate.kernel.min()  # it starts nearly flat


def test_a_cancelled_fit_resumes_to_the_same_bytes_and_the_seed_matters(tmp_path):
    def run(checkpoint=None, **fields):
        task = task_of(scene((16, 16)), steps=5, **fields)
        estimate = selfdeblur(task, SelfDeblurSettings(checkpoint))
        return torch.cat([estimate.kernel.flatten(), estimate.sharp[0].flatten()])

    def cancel(progress):
        if progress.fraction > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(tmp_path / "fit.pt", report=Reporter(cancel))
    resumed = run(tmp_path / "fit.pt")
    assert torch.equal(resumed, run())
    assert not torch.equal(resumed, run(seed=1))
