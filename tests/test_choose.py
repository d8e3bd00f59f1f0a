"""The one score, the verdict that follows from it, and where a blur is removed."""

import io

import numpy as np
import pytest
from PIL import Image
from scenes import blurred, decibels, gain, hook, leaves, observation_of, scene_of
from scipy import ndimage

import unblur
from unblur.blur.tone import CAMERA, LEVELS
from unblur.choose.verdict import NO_BLUR, choose
from unblur.estimate.candidate import Candidate
from unblur.estimate.evidence import Evidence, score
from unblur.estimate.shapes import find_disc
from unblur.observe.scenes import Scenes
from unblur.observe.sharpness import Sharpness

SHARP = leaves((200, 300))
BLURRY = blurred(SHARP, hook())


def disc(radius):
    cover = (radius + 0.5 - np.hypot(*np.mgrid[-9:10, -9:10])).clip(0, 1)
    return cover / cover.sum()


def score_of(picture, kernel, free=True):
    blur = unblur.Uniform.of(kernel)
    return score(blur, Evidence(scene_of(picture)).fits(blur), free)


def as_jpeg(picture, quality=92):
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * picture.clip(0, 1))).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def test_only_the_true_kernel_beats_no_blur():
    wrong = hook().T, np.full((21, 21), 1 / 441), disc(4)
    assert score_of(BLURRY, hook()) < NO_BLUR < min(score_of(BLURRY, each) for each in wrong)
    assert score_of(blurred(SHARP, np.ones((1, 1))), hook()) > NO_BLUR


def test_the_score_sees_which_way_round_a_kernel_is():
    assert score_of(BLURRY, hook()) < score_of(BLURRY, hook()[::-1, ::-1]) - 0.1


def test_a_kernel_that_fits_only_a_part_scores_worse_than_its_share():
    half = np.hstack([blurred(SHARP, disc(4))[:, :150], SHARP[:, 150:]])
    assert score_of(half, disc(4), False) > score_of(blurred(SHARP, disc(4)), disc(4), False) / 4


def test_a_failed_search_is_uncertain_on_a_blurred_picture_and_sharp_on_a_crisp_one():
    failed = [Candidate(unblur.Uniform.of(hook().T), score=0.02)]
    for picture, status in (BLURRY, "uncertain"), (ndimage.zoom(SHARP, 0.3, order=0), "sharp"):
        blur, considered = choose(Scenes([observation_of(picture)]), failed)
        assert (blur.trust.status, blur.kernel.size, considered[0].kept) == (status, 1, False)


def test_neither_grain_nor_a_blur_along_one_axis_passes_for_sharpness():
    random = np.random.default_rng(0)
    grain = ndimage.gaussian_filter(random.normal(0, 0.06, SHARP.shape), 0.7)
    fine = ndimage.zoom(leaves((400, 400)), 0.25, order=0)
    assert Sharpness.of(scene_of(fine)).crisp
    assert not Sharpness.of(scene_of(ndimage.gaussian_filter(SHARP, 5) + grain)).in_places
    assert not Sharpness.of(scene_of(ndimage.uniform_filter1d(fine, 5))).crisp


def test_a_disc_on_print_is_not_read_as_the_lines_of_print():
    letters = np.random.default_rng(0).random((100, 100)) < 0.4
    letters[np.arange(100) % 8 > 4] = False
    page = 0.9 - 0.7 * np.kron(letters, np.ones((2, 2)))
    found = find_disc(scene_of(blurred(page, disc(4.5))), 60)
    assert 2 / np.sqrt(np.pi * float(found.square().sum())) == pytest.approx(9.3, abs=0.5)


def test_a_region_leaves_alone_the_rest_of_a_frame_that_its_blur_does_not_fit():
    sharp = leaves((260, 400), seed=1)
    picture = blurred(sharp, np.ones((1, 1)))
    picture[:130, :150] = blurred(sharp, hook())[:130, :150]
    result = unblur.deblur(picture, "fast", region=(0, 0, 150, 130))
    assert gain(result.image[:130, :150], picture[:130, :150], sharp[:130, :150]) > 2
    np.testing.assert_array_equal(result.image[:, 200:], picture[:, 200:])


def test_a_picture_that_a_shared_blur_does_not_fit_is_left_alone():
    other = blurred(leaves((80, 80), seed=1), np.ones((1, 1)))
    first, second = unblur.deblur_together([BLURRY, other], "fast")
    assert (first.status, second.status) == ("deblurred", "uncertain")
    np.testing.assert_array_equal(second.image, other)


def test_a_cameras_curve_is_found_and_undone():
    sharp = leaves(channels=3) * 1.1 - 0.08
    light = blurred(np.interp(sharp, LEVELS, CAMERA.table), hook(), 0)
    photo = as_jpeg(np.interp(light, CAMERA.table, LEVELS), 97)
    found, plain = (unblur.deblur(photo, kernel=hook(), gamma=each) for each in ("auto", 2.2))
    assert found.blur.curve == CAMERA
    assert decibels(found.image / 255, sharp) > decibels(plain.image / 255, sharp)


def test_a_jpeg_that_was_blurred_after_its_encoding_is_still_linear():
    photo = as_jpeg(blurred(leaves(channels=3), hook()), 97)
    assert unblur.deblur(photo, "fast", kernel=hook()).gamma == 1


def test_a_jpegs_ripple_does_not_hide_what_was_clipped():
    bright = blurred(1.5 * leaves(channels=3), hook())
    clipped = observation_of(as_jpeg(bright, 85) / 255).clipped.permute(1, 2, 0).numpy()
    assert clipped[bright > 1].mean() > 0.9
    assert not clipped[bright < 0.85].any()


def test_a_crisp_photo_is_sharp_without_a_search():
    stages = set()
    crisp = ndimage.zoom(leaves((600, 600)), 0.25, order=0)
    result = unblur.deblur(crisp, progress=lambda now: stages.add(now.stage))
    assert (result.status, stages) == ("sharp", {"Finishing"})


def test_a_free_kernel_that_copies_the_scenes_spectrum_has_little_credit_without_its_phase():
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 300)), 0.5)
    picture = blurred(0.5 + 0.3 * grain, disc(5))
    assert score_of(picture, disc(5)) > score_of(picture, disc(5), free=False) / 2


@pytest.mark.parametrize(("ripples", "status"), [(-0.1, "deblurred"), (0.1, "uncertain")])
def test_a_weak_free_kernel_is_believed_only_if_it_cleans_the_edges(ripples, status):
    weak = Candidate(unblur.Uniform.of(hook()), score=-0.02, ripples=ripples)
    assert choose(Scenes([observation_of(BLURRY)]), [weak])[0].trust.status == status
