import pytest
import torch
from published_support import blurred, likeness, psnr, scene, task_of

from unblur.errors import Cancelled
from unblur.methods import selfdeblur as module
from unblur.methods.selfdeblur import selfdeblur
from unblur.progress import Reporter
from unblur.settings import SelfDeblurSettings


def test_a_small_copy_finds_a_lopsided_kernel_from_noise(monkeypatch):
    monkeypatch.setattr(module, "WIDTH", 32)
    monkeypatch.setattr(module, "LEVELS", 2)
    monkeypatch.setattr(module, "KERNEL_RATE", 3e-4)
    sharp = scene((40, 40))
    estimate = selfdeblur(task_of(blurred(sharp), kernel_size=9, steps=500), SelfDeblurSettings())
    assert likeness(estimate.kernel) > 0.9 > likeness(estimate.kernel.flip(0, 1))
    assert psnr(estimate.sharp[0], sharp) > psnr(blurred(sharp), sharp) + 3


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
