"""What differs on a CUDA GPU. Without one, all of it is skipped."""

import numpy as np
import pytest
import torch
from scenes import blurred, gain, hook, leaves
from torch.nn.functional import interpolate

import unblur
from unblur.papers.debid.generators import enlarged
from unblur.replay import replayed

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SHARP = leaves()
BLURRY = blurred(SHARP, hook())


@pytest.mark.parametrize("method", ["fast", "ensemble", "debid"])
def test_gives_the_processors_quality_and_the_same_bytes_twice(method):
    first, second = (unblur.deblur(torch.from_numpy(BLURRY).cuda(), method) for _ in range(2))
    assert first.image.is_cuda
    assert torch.equal(first.image, second.image)
    on_cpu = unblur.deblur(BLURRY, method, device="cpu").image
    assert gain(first.image.cpu().numpy(), on_cpu, SHARP) > -1


def test_the_papers_fit_resumes_to_the_same_bytes(tmp_path):
    def run(progress=None, **settings):
        settings = unblur.DebidPaperSettings(final_steps=2, **settings)
        options = {"steps": 60, "settings": settings, "progress": progress}
        return unblur.deblur(BLURRY, "debid-paper", 15, **options).image

    def cancel(progress):
        if progress.fraction > 0.5:
            raise unblur.Cancelled

    with pytest.raises(unblur.Cancelled):
        run(cancel, checkpoint=tmp_path / "fit.pt")
    assert np.array_equal(run(checkpoint=tmp_path / "fit.pt"), run())
    assert not torch.backends.cudnn.deterministic


def test_a_replay_follows_its_arguments_and_keeps_earlier_results():
    scaled = replayed(lambda values, factor: values.square() * factor)
    cases = [(torch.rand(size).cuda(), factor) for size in (3, 4) * 3 for factor in (2, 5)]
    results = [scaled(values, factor=factor) for values, factor in cases]
    torch.testing.assert_close(results, [values.square() * factor for values, factor in cases])


def test_the_matrices_enlarge_as_interpolation_does():
    features = torch.rand(1, 5, 7, 10).cuda()
    expected = interpolate(features, (13, 20), mode="bilinear")
    torch.testing.assert_close(enlarged(features, (13, 20)), expected)
