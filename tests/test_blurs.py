"""What holds for every kind of Blur."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import hook, leaves

import unblur
from unblur import files
from unblur.blur.archive import KINDS, pack
from unblur.blur.drift import Drift
from unblur.blur.model import Trust
from unblur.blur.parts import Parts
from unblur.blur.pieces import Cutout, Patchwork
from unblur.blur.tone import ToneCurve

FRAME = 150, 210
RANDOM = np.random.default_rng(0)
SOLID = RANDOM.random((3, 5, 7))
POSES = np.zeros((5, 5, 5), np.float32)
POSES[range(5), [0, 1, 2, 2, 3], [0, 2, 3, 4, 4]] = 0.1, 0.3, 0.2, 0.25, 0.15
DRIFTS = np.float32([[[0, 0], [3, -2.5]]])

ROWS, COLUMNS = np.indices((90, 120))
PIECES = (
    Cutout((10, 20), ROWS > 5, np.float32(hook()), np.uint8(255 * (abs(COLUMNS - 50) < 30))),
    Patchwork((100, 0), ROWS[:50] >= 0, ("disc:5", "line:7@30"), np.uint8([[[200, 0]], [[0, 99]]])),
)
LEFT = (unblur.Part((150, 5, 40, 30), False, np.ones((1, 1), np.float32), "it is sharp"),)

#: Each with the shape of a picture, and how far its tiles may be from the direct sum.
BLURS = {
    "kernel": (unblur.Uniform.of(hook()), FRAME, 1e-5),
    "kernel in tiles": (unblur.Uniform.of(hook()), (20, 1300), 1e-5),
    "volume": (unblur.Uniform.of(SOLID / SOLID.sum()), (9, 20, 24), 1e-5),
    "by channel": (unblur.ByChannel.from_psfs([hook(), hook()]), FRAME, 1e-5),
    "motion": (unblur.Motion(POSES, 1.0, frame=FRAME), FRAME, 0.02),
    "drift": (Drift(unblur.Uniform.of(hook()), DRIFTS, -60, frame=FRAME), FRAME, 0.02),
    "drift of a motion": (
        Drift(unblur.Motion(POSES, 1.0, frame=FRAME), DRIFTS, -45, frame=FRAME),
        FRAME,
        0.02,
    ),
    "parts": (Parts(PIECES, LEFT, frame=FRAME), FRAME, 1e-5),
}
every_blur = pytest.mark.parametrize(("blur", "shape", "tolerance"), BLURS.values(), ids=BLURS)


def test_every_kind_is_tested():
    assert {type(blur) for blur, _, _ in BLURS.values()} == set(KINDS.values())


@every_blur
def test_the_adjoint_is_the_transpose(blur, shape, tolerance):
    sharp, blurry = torch.from_numpy(RANDOM.normal(size=(2, 2, *shape)))
    forward, back = (blur(sharp) * blurry).sum(), (blur.adjoint(blurry) * sharp).sum()
    assert float(forward) == pytest.approx(float(back), rel=1e-9)


@every_blur
def test_the_action_is_the_direct_sum_under_the_kernel_at_each_place(blur, shape, tolerance):
    random = np.random.default_rng(1)  # the same places, whichever tests ran before
    sharp = random.random(shape) if len(shape) == 3 else leaves(shape)
    blurred = blur(torch.from_numpy(sharp)[None])[0].numpy()
    errors = []
    for place in [(0,) * len(shape), *map(tuple, random.integers(0, shape, (60, len(shape))))]:
        kernel = blur.kernel_at(place)
        sources = np.array(place) + np.array(kernel.shape) // 2 - np.argwhere(kernel >= 0)
        inside = ((sources >= 0) & (sources < shape)).all(1)
        errors.append(kernel.ravel()[inside] @ sharp[tuple(sources[inside].T)] - blurred[place])
    assert np.sqrt(np.mean(np.square(errors))) < tolerance


@every_blur
def test_the_file_holds_it_whole(blur, shape, tolerance, tmp_path):
    trust = Trust("uncertain", "Why…", True, "fast", (1, 2, 30, 40), (5, 6, 20, 20))
    blur = replace(blur, curve=ToneCurve.of("pq"), trust=trust)
    files.write_blurs(tmp_path / "blur.npz", [unblur.Uniform.of([[1]]), blur])
    _, again = files.read_blurs(tmp_path / "blur.npz")
    assert (type(again), again.curve, again.trust) == (type(blur), blur.curve, trust)
    sharp = torch.from_numpy(RANDOM.random((1, *shape)))
    assert torch.equal(again(sharp), blur(sharp))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": np.array(2)}, "newer unblur"),
        ({"0/kernels": -np.ones((1, 3, 3))}, "damaged"),
        ({"0/kernels": np.full((1, 3, 3), np.nan)}, "damaged"),
        ({"0/kernels": np.array([print])}, "pickled"),
        ({"blurs": np.array("[{}]")}, "not a blur"),
        ({"blurs": np.array("[]")}, "not a blur"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(change, cause, tmp_path):
    np.savez(tmp_path / "blur.npz", **pack([unblur.Uniform.of(hook())]) | change)
    with pytest.raises(unblur.InputError, match=cause):
        files.read_blurs(tmp_path / "blur.npz")


def test_the_same_blur_gives_the_same_bytes(monkeypatch):
    saved = []
    for now in 1e9, 2e9:
        monkeypatch.setattr("time.time", lambda now=now: now)
        files.write_blurs(file := io.BytesIO(), [unblur.Uniform.of(hook())])
        saved.append(file.getvalue())
    assert saved[0] == saved[1]


def test_a_blur_that_varies_is_refused_for_another_frame():
    with pytest.raises(unblur.InputError, match="210x150 px frame"):
        unblur.deblur(leaves(), kernel=BLURS["motion"][0])
