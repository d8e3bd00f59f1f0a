"""Parts of a frame, restored alone: those that are asked for, and those that are found."""

# ruff: noqa: F401  (fixtures are imported)

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cli_support import command_fixture, pixels
from parts_support import second_look
from PIL import Image, ImageDraw, ImageFont
from scenes import blurred, decibels, hook, leaves, likeness
from scipy import ndimage

import unblur
from unblur import files
from unblur.blur.simulate import defocus_kernel, motion_kernel
from unblur.observe.scenes import box_of

FRAME, BOX = (256, 320), (70, 38, 180, 180)
LINE = motion_kernel(15, 30)
#: With its centroid at the origin, as where a subject stood cannot be known.
SHAKE = ndimage.shift(np.pad(hook(), 1), (-0.8, 0.2), order=1)
RADIUS = np.hypot(*(np.indices(FRAME) - np.array([128, 160])[:, None, None]))


@cache
def ground(seed=0):
    return leaves(FRAME, seed=seed)


def composed(kernel, cover=RADIUS < 80):
    """A subject with this blur before a sharp ground, and the same without the blur."""
    subject, smear = ground(1) * cover, blurred(1.0 * cover, kernel, 0)
    return blurred(subject, kernel) + (1 - smear) * ground(), subject + ~cover * ground()


def likeness_in(where, picture, other):
    return decibels(picture[where][None], other[where][None])


def gain_in(where, result, blurry, sharp):
    return likeness_in(where, result.image, sharp) - likeness_in(where, blurry, sharp)


@pytest.fixture(scope="module")
def moved():
    blurry, sharp = composed(LINE)
    return blurry, sharp, unblur.deblur(blurry, only=BOX, gamma=1)


def test_a_subject_is_restored_within_its_box_and_nothing_else_changes(moved):
    blurry, sharp, result = moved
    (part,) = result.parts
    assert (result.status, part.box, part.restored) == ("deblurred", BOX, True)
    assert likeness(part.kernel, LINE) > 0.95
    assert part.description.startswith("line:")
    assert part.description in result.message
    assert gain_in(RADIUS < 68, result, blurry, sharp) > 6
    outside = np.ones(FRAME, bool)
    outside[box_of(BOX)] = False
    np.testing.assert_array_equal(result.image[outside], blurry[outside])


def test_its_outline_has_no_halo_and_the_ground_in_its_box_stays_sharp(moved):
    blurry, sharp, result = moved
    assert gain_in(abs(RADIUS - 80) < 8, result, blurry, sharp) > 1
    assert likeness_in(RADIUS > 94, result.image, blurry) > 50


def test_sharp_ground_within_a_wrong_outline_does_not_ring(moved, monkeypatch):
    blurry, _, result = moved
    (piece,) = result.blur.pieces
    wide = replace(piece, cover=np.uint8(255 * (RADIUS < 100)[piece.box]))

    def ground_kept():
        image = unblur.deblur(blurry, kernel=replace(result.blur, pieces=(wide,))).image
        return likeness_in(RADIUS > 88, image, blurry)

    held = ground_kept()
    monkeypatch.setattr("unblur.restore.parts.OUTLIER", 1e9)
    assert held > ground_kept() + 1


def test_its_blur_and_its_file_repeat_the_result(moved, tmp_path):
    blurry, _, result = moved
    files.write_blurs(tmp_path / "blur.npz", [result.blur])
    (saved,) = files.read_blurs(tmp_path / "blur.npz")
    again = unblur.deblur(blurry, kernel=saved)
    np.testing.assert_array_equal(again.image, result.image)
    assert [each.description for each in again.parts] == [result.parts[0].description]

    half = unblur.deblur(blurry, kernel=saved, only=(0, 0, 160, 256))
    np.testing.assert_array_equal(half.image[:, 160:], blurry[:, 160:])
    assert (half.image != blurry).any()


def test_a_loose_box_will_do(moved):
    blurry, sharp, _ = moved
    wide, frame = np.tile(ground(2), (1, 2)), np.s_[:, 100:420]
    wide[frame] = blurry
    result = unblur.deblur(wide, "fast", only=(0, 0, 640, 256), gamma=1)
    assert result.parts[0].description.startswith("line:")
    assert decibels(result.image[frame], sharp) > decibels(blurry, sharp) + 2.5


def test_a_mask_takes_a_given_kernel():
    blurry, sharp = composed(hook())
    mask = RADIUS < 90
    result = unblur.deblur(blurry, kernel=hook(), only=mask, gamma=1)
    assert gain_in(mask, result, blurry, sharp) > 3
    np.testing.assert_array_equal(result.image[~mask], blurry[~mask])


@pytest.mark.parametrize("kernel", [SHAKE, defocus_kernel(9)], ids=["shaken", "out of focus"])
def test_a_subject_need_not_have_moved_in_a_line(kernel):
    blurry, sharp = composed(kernel)
    result = unblur.deblur(blurry, only=BOX, gamma=1)
    assert likeness(result.kernel, kernel) > 0.85
    assert gain_in(box_of(BOX), result, blurry, sharp) > 2


def test_a_noisy_subject_is_found_in_its_box(moved):
    blurry, sharp, _ = moved
    noisy = blurry + np.random.default_rng(0).normal(0, 0.03, FRAME)
    result = unblur.deblur(noisy, kernel=LINE, only=BOX, gamma=1)
    assert gain_in(box_of(BOX), result, noisy, sharp) > 1.5


def test_a_typed_blur_that_fits_nowhere_is_still_shown():
    result = unblur.deblur(ground(), kernel="disc:9", only=(20, 20, 80, 60), gamma=1)
    assert abs(result.image - ground())[30:70, 30:90].mean() > 0.005


def test_overlapping_parts_restore_no_pixel_twice(moved):
    blurry, sharp, _ = moved
    result = unblur.deblur(blurry, kernel="line:15@30", only=[BOX, (100, 38, 180, 180)], gamma=1)
    assert gain_in(RADIUS < 68, result, blurry, sharp) > 6


def plate(kernel):
    sheet = Image.new("L", (800, 400), 70)
    draw = ImageDraw.Draw(sheet)
    draw.rectangle((180, 135, 620, 265), 225)
    draw.text((200, 148), "RT47 WMA", 20, ImageFont.load_default(80), stroke_width=2)
    sharp = np.asarray(sheet.resize((200, 100), Image.BOX)) / 255
    return blurred(sharp, kernel, 0.004), sharp


@pytest.mark.parametrize(
    "kernel", [motion_kernel(18, -10), defocus_kernel(8)], ids=["line", "disc"]
)
def test_a_number_plate_is_large_enough(kernel):
    blurry, sharp = plate(kernel)
    result = unblur.deblur(blurry, only=[(40, 30, 120, 40)], gamma=1)
    assert likeness(result.kernel, kernel) > 0.93
    assert gain_in(np.s_[34:66, 48:152], result, blurry, sharp) > 5


def test_a_part_with_no_blur_is_left_and_named():
    picture, _ = plate(np.ones((1, 1)))
    result = unblur.deblur(picture, only=[(40, 30, 120, 40), (60, 40, 12, 12)])
    assert result.status == "uncertain"
    assert [part.restored for part in result.parts] == [False, False]
    assert "too small" in result.parts[1].description
    assert "40,30,120,40" in result.message
    np.testing.assert_array_equal(result.image, picture)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"only": (300, 0, 40, 40)}, "lies outside"),
        ({"only": [(0, 0, 40)]}, "x, y, width, height"),
        ({"only": (0, 0, 4, 40)}, "width"),
        ({"only": np.ones((40, 40), bool)}, "40x40 px"),
        ({"only": np.ones(FRAME)}, "boolean"),
        ({"only": np.zeros(FRAME, bool)}, "must mark"),
        ({"only": BOX, "method": "deep-url"}, "whole frames"),
    ],
)
def test_a_bad_part_is_refused_with_the_cause(arguments, cause):
    with pytest.raises(unblur.InputError, match=cause):
        unblur.deblur(ground(), **arguments)


@pytest.mark.parametrize("whole", [("sharp", [[1]]), ("deblurred", LINE)], ids=lambda each: each[0])
def test_a_subject_is_found_unasked(moved, whole):
    blurry, sharp, _ = moved
    result = unblur.deblur(blurry, kernel=second_look(blurry, *whole))
    assert [part.restored for part in result.parts] == [True]
    assert gain_in(box_of(BOX), result, blurry, sharp) > 2.5
    assert likeness_in(RADIUS > 99, result.image, blurry) > 45


def test_a_subject_before_a_soft_ground_is_restored_alone():
    cover, soft = RADIUS < 80, blurred(ground(), defocus_kernel(5), 0)
    blurry = blurred(ground(1) * cover, LINE) + (1 - blurred(1.0 * cover, LINE, 0)) * soft
    blur = second_look(np.hstack([blurry, soft[:, ::-1][:, :64]]), "uncertain", defocus_kernel(5))
    assert blur.parts[0].description.startswith("line:")


def test_a_subject_that_the_frames_own_shake_explains_is_only_suggested():
    others = blurred(leaves((256, 640), seed=2), LINE, 0.06)
    others[:, :320][RADIUS < 80] = blurred(ground(1), LINE)[RADIUS < 80]
    assert [part.restored for part in second_look(others, "uncertain", LINE).parts] == [False]


def test_a_small_subject_with_a_faint_echo_is_suggested():
    blur = second_look(composed(LINE, RADIUS < 56)[0])
    x, y, width, height = blur.parts[0].box
    assert blur.trust.status == "uncertain"
    assert f"--only {x},{y},{width},{height}" in blur.trust.message
    assert (x < 160 < x + width, y < 128 < y + height) == (True, True)


def test_deblur_takes_that_second_look(moved):
    result = unblur.deblur(moved[0], "fast", gamma=1)
    assert [part.restored for part in result.parts] == [True]


def test_a_sharp_picture_with_bars_of_one_width_has_no_parts():
    barred = np.where(np.indices(FRAME).sum(0) % 37 < 14, 0.9, ground())
    for picture in ground(), barred:
        assert second_look(blurred(picture, np.ones((1, 1)))).trust.message == "As it was."


@pytest.mark.parametrize(("side", "softness"), [(25, 0.7), (25, 1.5), (25, 2.5), (14, 1.5)])
def test_squares_are_not_taken_for_a_motion_of_their_width(side, softness):
    squares = ndimage.gaussian_filter((np.indices(FRAME) // side).sum(0) % 2 * 0.8 + 0.1, softness)
    assert second_look(blurred(squares, np.ones((1, 1)), 0.006)).trust.status == "sharp"


def test_one_blur_all_over_keeps_its_verdict():
    assert second_look(blurred(ground(), LINE), "deblurred", LINE).trust.message == "As it was."


def test_a_soft_ground_stays_unless_it_is_asked_for():
    disc, columns = defocus_kernel(11), np.indices(FRAME)[1]
    bands = [blurred(ground(), each) for each in (np.ones((1, 1)), defocus_kernel(6), disc)]
    blurry = np.select([columns < 90, columns < 160], bands[:2], bands[2])
    blur = second_look(blurry, "deblurred", disc)
    (part,) = blur.parts
    assert (blur.trust.status, part.restored) == ("uncertain", False)
    assert f"--only {','.join(map(str, part.box))}" in blur.trust.message
    assert 90 < part.box[0] < 190

    result = unblur.deblur(blurry, "fast", only=(0, 0, 320, 256), gamma=1)
    assert gain_in(np.s_[:, 100:150], result, blurry, ground()) > 0.7
    assert gain_in(np.s_[:, 180:], result, blurry, ground()) > 0.7
    assert decibels(result.image[:, :60], blurry[:, :60]) > 35


def test_the_command_takes_boxes_and_masks_and_reports_the_parts(command):
    mask = np.zeros((40, 56), bool)
    mask[20:38, 30:50] = True
    Image.fromarray(mask).save("mask.png")
    words = "photo.png -o out.png --kernel disc:3 --only 2,2,20,16 --only mask.png --report r.html"
    assert command(words).status == 0
    changed = pixels("out.png") != pixels("photo.png")
    assert changed[mask].any()
    assert changed[2:18, 2:22].any()
    mask[2:18, 2:22] = True
    assert not changed[~mask].any()
    report = Path("r.html").read_text()
    assert report.count("<dt>Restored from<dd>disc:3") == 2
    assert '<rect x="30" y="20" width="20" height="18"/>' in report


@pytest.mark.parametrize(
    ("part", "cause"),
    [("1,2,3", "X,Y,W,H"), ("absent.png", "absent.png"), ("black.png", "marks nothing")],
)
def test_the_command_refuses_a_bad_part(command, part, cause):
    Image.new("L", (56, 40)).save("black.png")
    ran = command(f"photo.png --only {part}")
    assert ran.status == 2
    assert cause in " ".join(ran.lines)


def test_a_mask_painted_on_a_clear_layer_counts_where_it_is_opaque(tmp_path):
    paint = np.zeros((20, 30, 4), np.uint8)
    paint[5:15, 10:20, 3] = 255
    Image.fromarray(paint).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(files.read_mask(tmp_path / "mask.png"), paint[..., 3] > 0)
