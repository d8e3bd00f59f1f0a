"""Blurs that change across the frame: defocus with depth, and shake with parallax."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerator import GPU, simulated_gpu
from parts_support import second_look
from scenes import blurred, decibels, hook, leaves, likeness, observation_of, scene_of
from scipy import ndimage

import unblur
from unblur.blur.drift import Drift, drifted
from unblur.blur.parts import Parts
from unblur.blur.pieces import Patchwork
from unblur.blur.simulate import defocus_kernel, motion_kernel
from unblur.choose.parts import is_defocus
from unblur.estimate.depth import find_depth
from unblur.estimate.drift import check_cells
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene
from unblur.restore import cautious

FRAME = 256, 512
SHARP = leaves(FRAME)
LEFT, RIGHT = np.s_[:, :220], np.s_[:, 292:]
TIMES = np.linspace(-0.5, 0.5, 200)


def halves(left, right, sharp=SHARP):
    return np.where(np.indices(FRAME)[1] < 256, blurred(sharp, left), blurred(sharp, right))


def gain_in(where, image, blurry):
    return decibels(image[where], SHARP[where]) - decibels(blurry[where], SHARP[where])


def arc(down=0.0, across=0.0):
    """A bent path that runs to the right, with a steady drift added."""
    rows, columns = 14 * (TIMES**2 - 1 / 12) + down * TIMES, (13 + across) * TIMES
    places = np.arange(-12, 13)[:, None]
    kernel = (1 - abs(places - rows)).clip(0) @ (1 - abs(places - columns)).clip(0).T
    return kernel / kernel.sum()


@pytest.fixture(scope="module")
def unfocused():
    blurry = halves(defocus_kernel(9), defocus_kernel(26))
    return blurry, second_look(blurry, "uncertain")


def test_a_missed_focus_gets_a_disc_for_each_depth_unasked(unfocused):
    blurry, blur = unfocused
    assert likeness(blur.kernel_at((128, 100)), defocus_kernel(9)) > 0.9
    assert likeness(blur.kernel_at((128, 420)), defocus_kernel(26)) > 0.9
    image = unblur.deblur(blurry, kernel=blur).image
    assert gain_in(LEFT, image, blurry) > 2
    assert gain_in(RIGHT, image, blurry) > 1


def test_the_map_takes_the_place_of_a_doubtful_kernel(unfocused):
    blur = second_look(unfocused[0], "deblurred", motion_kernel(61, 80))
    assert "most often disc" in blur.trust.message


def test_a_shake_keeps_its_kernel_in_a_scene_with_depth():
    shake = ndimage.zoom(hook(), 2.1, order=1)
    shake /= shake.sum()
    blurry = blurred(halves(np.ones((1, 1)), defocus_kernel(17)), shake, 0.001)
    assert not second_look(blurry, "deblurred", shake).parts


def test_one_disc_all_over_keeps_its_verdict():
    disc = defocus_kernel(13)
    assert second_look(blurred(SHARP, disc), "deblurred", disc).trust.message == "As it was."


def test_the_total_variation_holds_down_a_wrong_discs_ripples(monkeypatch):
    blurry = blurred(np.where(np.indices(FRAME)[0] < 128, 0.2, 0.8), defocus_kernel(11), 0)
    piece = Patchwork((0, 0), np.ones(FRAME, bool), ("disc:13",), np.uint8([[[255]]]))

    def ripples():
        image = unblur.deblur(blurry, kernel=Parts((piece,), frame=FRAME), gamma=1).image
        return image[90:118].std()

    held = ripples()
    monkeypatch.setattr(cautious, "STEPS", 0)
    assert held < 0.7 * ripples()


def test_a_map_adds_no_light_to_a_dark_channel(unfocused):
    grey, blur = unfocused
    red = grey[..., None] * [1, 0.05, 0.05]
    change = abs(unblur.deblur(red, kernel=blur).image - red).mean((0, 1))
    assert change[1] < 0.1 * change[0]


def test_a_map_changes_nothing_outside_its_area(unfocused):
    blurry, blur = unfocused
    area = np.indices(FRAME)[0] < 100
    (piece,) = blur.pieces
    assert isinstance(piece, Patchwork)
    image = unblur.deblur(blurry, kernel=replace(blur, pieces=(replace(piece, area=area),))).image
    np.testing.assert_array_equal(image[~area], blurry[~area])
    assert (image != blurry).any()


def test_a_small_sharp_subject_keeps_its_soft_ground():
    subject = np.hypot(*(np.indices(FRAME) - np.array([128, 256])[:, None, None])) < 50
    blurry = np.where(subject, SHARP, blurred(SHARP, defocus_kernel(13)))
    blur = second_look(blurry, "sharp")
    assert (blur.trust.status, blur.pieces) == ("uncertain", ())
    assert "--only" in blur.trust.message


def test_a_shake_is_told_from_a_missed_focus():
    for kernel, round_ in (defocus_kernel(15), True), (arc(0, 8), False):
        blurry = blurred(SHARP, kernel)
        assert is_defocus(find_depth(scene_of(blurry), observation_of(blurry).values)) == round_


def test_a_drift_is_added_to_the_path_as_time_passes():
    kernel = drifted(torch.tensor(arc()), 0, torch.tensor([[-4.0, 5.0]]).double(), 25)[0]
    assert likeness(kernel.numpy(), arc(-4, 5)) > 0.9 > 1.2 * likeness(arc(), arc(-4, 5))


def test_a_nearer_part_gets_a_correction_on_top_of_the_cameras_blur():
    blurry = halves(arc(), arc(-3, 4))
    blur = second_look(blurry, "deblurred", arc())
    assert isinstance(blur, Drift)
    assert likeness(blur.kernel_at((128, 60)), arc()) > 0.97
    assert likeness(blur.kernel_at((128, 450)), arc(-3, 4)) > 0.93
    alone, corrected = (unblur.deblur(blurry, "fast", kernel=each) for each in (blur.camera, blur))
    assert gain_in(RIGHT, corrected.image, alone.image) > 2
    assert "corrected" in corrected.message


@pytest.mark.parametrize("true", [arc(), arc(-3, 4)], ids=["right", "wrong all over"])
def test_a_blur_that_is_the_same_all_over_gets_no_correction(true):
    assert second_look(blurred(SHARP, true), "deblurred", arc()).trust.message == "As it was."


def test_a_motion_that_changes_over_the_frame_gets_a_map_of_lines():
    blurry = halves(motion_kernel(13, 10), motion_kernel(17, 70))
    blur = second_look(blurry, "uncertain")
    assert likeness(blur.kernel_at((128, 420)), motion_kernel(17, 70)) > 0.8
    image = unblur.deblur(blurry, kernel=blur).image
    assert gain_in(LEFT, image, blurry) > 1.5
    assert gain_in(RIGHT, image, blurry) > 1.5


def test_the_cells_are_checked_without_a_wait_for_each():
    def waits(width):
        camera = unblur.Motion(np.float32(arc()[None]), 1.0, frame=(128, width))
        with simulated_gpu() as gpu:
            values = torch.tensor(SHARP[None, :128, :width], dtype=torch.float32, device=GPU)
            scene = Scene.of(Observation.of(values, values.isfinite()))
            gpu.reads.clear()
            check_cells(scene, camera)
        return gpu.reads.total()

    assert waits(256) == waits(512)
