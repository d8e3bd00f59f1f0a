"""The page in a browser: the main flow, and that no result is wrong or lost."""

# ruff: noqa: F401, F811  (fixtures are imported)

import io
import re

import numpy as np
import pytest
from astropy.io import fits
from page_support import Tab, context, host, playwright, tab
from PIL import Image
from playwright.sync_api import expect
from scenes import blurred, hook, leaves
from scipy import ndimage
from web_support import KERNEL, PATIENCE, blurry_photo, darkened, estimator, saved, tiff

import unblur
from unblur import deblur
from unblur.settings import DEFAULT_METHOD
from unblur.web import work

STATE = r"/api/photos/[\w-]+\?page"


def restored(kernel=KERNEL, **options):
    return deblur(blurry_photo(), kernel=kernel, device="cpu", **options).image


def test_from_a_dropped_photo_to_its_download(tab, estimator):
    estimator.real = True
    estimator.finish.clear()
    tab.drop()
    expect(tab["step"]).to_have_text("Fitting")
    expect(tab["after-label"]).to_have_text("Quick preview")
    expect(tab["kernel-facts"]).to_contain_text("3 \u00d7 5")
    expect(tab.button("Download")).to_be_disabled()
    tab.press("Cancel")
    tab.says("Cancelled")
    assert estimator.left.wait(PATIENCE)

    estimator.finish.set()
    tab.press("Select region")
    tab.drag((80, 60), (10, 5))
    tab.press("Use this region")
    tab.says("Blur removed")
    assert estimator.calls[-1]["region"] == (10, 5, 70, 55)
    expect(tab["origin"]).to_contain_text("70 \u00d7 55 px at 10, 5")

    assert tab.download().suggested_filename == "photo_unblurred.tif"
    after = tab.result()
    np.testing.assert_array_equal(after, restored(), strict=True)
    tab.press("100%")
    tab.drag((48, 50), (68, 50))
    halves = np.hstack([blurry_photo()[:, :68], after[:, 68:]])
    np.testing.assert_allclose(tab.canvas(), halves / 257, atol=0.51)

    tab.set_strength(2)
    np.testing.assert_array_equal(tab.result(), restored(strength=2))
    blur = tab.download("Save blur")
    assert blur.suggested_filename == "photo_blur.npz"
    tab.open(name="again.tif")
    tab.load_blur("blur.npz", blur.path().read_bytes())
    expect(tab["origin"]).to_have_text("From blur.npz.")
    np.testing.assert_array_equal(tab.result(), after)


def test_a_new_strength_keeps_the_whole_blur_and_the_first_comes_back(tab, estimator, monkeypatch):
    """The library's own estimate, by the method and from the region that were chosen."""
    photo = leaves((80, 192))
    photo[:, 96:] = blurred(photo, hook())[:, 96:]
    photo = (photo * 65535).astype(np.uint16)
    tab.open(photo)
    monkeypatch.setattr(unblur, "deblur", deblur)
    tab.page.get_by_label("Quality").select_option("Fastest")
    tab.press("Select region")
    tab.drag((48, 0), (96, 40))
    tab.press("Use this region")
    expect(tab["origin"]).to_have_text("Quality: Fastest, from 96 \u00d7 80 px at 96, 0.")
    tab.says("Blur removed")
    first = tab.result()
    tab.set_strength(1.1)
    change = np.std(tab.result() - first.astype(float))
    assert 0 < change < 0.1 * np.std(first - photo.astype(float))
    tab.set_strength(1)
    np.testing.assert_array_equal(tab.result(), first)


def test_a_saved_blur_is_all_of_the_blur(tab, estimator, monkeypatch):
    """A kernel alone would leave out this one's tone curve."""
    estimator.real = True
    tab["method"].select_option("fast")
    tab.open()
    tab.page.get_by_text("Expert").click()
    tab["tone"].select_option("power")
    tab["gamma"].fill("3")
    tab.press("Estimate again")
    expect(tab["results"].locator("option")).to_have_count(2)
    first, blur = tab.result(), tab.download("Save blur").path().read_bytes()
    kernel = np.load(tab.download("Save the kernel as .npy").path())
    np.testing.assert_allclose(kernel, KERNEL, atol=1e-6)
    expect(tab["kernel-saved"]).to_contain_text("leaves out the tone curve")
    with Tab.opened(tab.page.context, tab.page.url) as other:
        other.open()
        assert not np.array_equal(other.result(), first)
        other.load_blur("saved.npz", blur)
        expect(other["origin"]).to_have_text("From saved.npz.")
        np.testing.assert_array_equal(other.result(), first)


def test_download_waits_for_a_new_strength_and_saved_is_said_of_one_result(tab):
    tab.open()
    tab.download()
    expect(tab["saved"]).to_have_text("Saved at full size.")
    arrival, release = tab.hold("/adjust")
    tab.set_strength(2)
    arrival()
    assert tab.button("Download").is_disabled()
    tab.button("Download").click(force=True)
    assert tab["saved"].inner_text() == ""
    downloads = []
    tab.page.on("download", lambda download: downloads.append(download))
    release()
    expect(tab.button("Download")).to_be_enabled()
    assert tab["saved"].inner_text() == ""
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo(), 2))
    assert len(downloads) == 1

    with tab.failing("/adjust"):
        tab.set_strength(3)
        expect(tab["problem"]).to_contain_text("did not answer")
        expect(tab["strength-value"]).to_have_text("2.0")


def test_strength_0_is_the_original_and_can_be_left(tab):
    tab.open()
    tab.set_strength(0)
    tab.says("The original")
    expect(tab["after-label"]).to_have_text("Unchanged")
    tab.set_strength(0.5)
    tab.says("Blur removed")


def test_a_photo_is_refused_as_a_kernel_and_the_result_stays(tab, estimator):
    tab.open()
    estimator.real = True
    photo = Image.fromarray((blurry_photo(48, 48) >> 8).astype(np.uint8))
    tab.load_blur("holiday.png", saved(lambda file, _: photo.save(file, "png"), None))
    expect(tab["problem"]).to_contain_text(re.compile("photo|picture"))
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo()))
    expect(tab["history"]).to_be_hidden()


def test_a_dim_picture_is_said_to_be_stretched_and_its_jpeg_is_too(tab):
    dim = blurry_photo() >> 8
    tab.open(dim)
    expect(tab["notes"]).to_contain_text("Shown stretched")
    np.testing.assert_array_equal(tab.result(), darkened(dim))
    tab["format"].select_option("jpeg")
    assert 60 < np.mean(Image.open(tab.download().path())) < 180
    expect(tab["saved"]).to_contain_text("stretched as on the screen")


def test_earlier_results_and_photos_can_be_gone_back_to(tab, estimator):
    tab.open()
    tab.set_strength(2)
    expect(tab.button("Download")).to_be_enabled()
    estimator.verdicts = ["uncertain"]
    tab.press("Estimate again")
    tab.says("Not sure about this one")
    tab.press("Back to the restored one")
    tab.says("Blur removed")
    expect(tab["strength-value"]).to_have_text("2.0")

    tab.open(blurry_photo(32, 40), "second.tif")
    tab.page.get_by_label("Open photos").select_option("photo.tif")
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo(), 2))
    tab.page.get_by_label("Results").select_option(index=1)
    tab.says("Not sure about this one")
    tab.press("Remove result")
    expect(tab["history"]).to_be_hidden()

    questions = []
    tab.page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    tab.press("Close photo")  # saved, so it goes unasked
    expect(tab["name"]).to_have_text("second.tif")
    tab.press("Close photo")
    assert questions == ["Close second.tif, and lose the work that is not saved?"]
    tab.download()


def test_other_tabs_never_cost_this_one_its_result(tab):
    tab.open()
    with Tab.opened(tab.page.context, tab.page.url) as other:
        for count in range(5):
            other.open(blurry_photo(16, 16), f"{count}.tif")
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo()))


def test_a_failed_poll_is_tried_again_and_a_lost_job_is_said_to_be_gone(tab, estimator, host):
    estimator.finish.clear()
    tab.drop()
    expect(tab["step"]).to_have_text("Fitting")
    with tab.failing(STATE):
        tab.says("No answer from unblur")
        expect(tab["progress"]).to_be_hidden()
    tab.says("Removing the blur")

    host.stop()
    host.start()
    tab.says("This photo is gone")
    expect(tab["message"]).to_contain_text("its job")
    estimator.finish.set()
    tab.press("Open it again")
    tab.says("Blur removed")
    expect(tab["photos"]).to_be_hidden()


def test_a_failed_tile_leaves_a_gap_and_is_fetched_again(tab):
    tab.open()
    tab.press("100%")
    tab.canvas()
    with tab.failing("/tile"):
        with tab.page.expect_event("requestfailed"):
            tab.set_strength(2)
        expect(tab["after-label"]).to_have_text("Loading…")
        assert tab.canvas(complete=False).shape[1] == 48
    after = darkened(blurry_photo(), 2)[:, 48:]
    np.testing.assert_allclose(tab.canvas()[:, 48:], after / 257, atol=0.51)
    expect(tab["after-label"]).to_have_text("After")


def test_quality_is_chosen_first_and_progress_never_runs_backward(tab, estimator):
    expect(tab.page.get_by_label("Quality")).to_have_value(DEFAULT_METHOD)
    tab.page.get_by_label("Quality").select_option("Best quality")
    estimator.finish.clear()
    tab.drop()
    expect(tab["step"]).to_have_text("Fitting")
    assert [call["method"] for call in estimator.calls] == ["fast", "debid"]
    # The preview has run to its end, and the estimate a tenth of its way.
    share = work.PREVIEW_SHARE
    assert float(tab["progress"].get_attribute("value")) == pytest.approx(share + (1 - share) / 10)


def test_an_unsure_or_sharp_verdict_offers_next_steps_that_the_page_has(tab, estimator):
    estimator.verdicts = ["uncertain", "uncertain", "sharp"]
    tab.open(verdict="Not sure about this one")
    expect(tab["kernel-facts"]).to_have_text("None has been applied.")
    tab.press("Try Best quality")
    expect(tab["origin"]).to_have_text("Quality: Best quality.")
    expect(tab.button("Try Best quality")).to_be_hidden()

    tab.press("Set a kernel size")
    tab.page.keyboard.type("21")
    tab.page.get_by_label("Tone curve").select_option("PQ")
    tab.press("Estimate again")
    tab.says("Already sharp")
    assert [estimator.calls[-1][name] for name in ("kernel_size", "gamma")] == [21, "pq"]
    tab.press("Type the blur")
    expect(tab["shape"]).to_be_focused()
    tab.press("Mark a part")
    expect(tab.button("Brush")).to_be_visible()


def test_a_stack_is_counted_and_summed_up_and_each_page_can_be_seen(tab, estimator):
    estimator.verdicts = ["deblurred", "sharp"]
    stack = np.moveaxis(blurry_photo(32, 40), -1, 0)[:2]
    tab.open(stack)
    expect(tab["page-count"]).to_have_text("of 2")
    expect(tab["summary"]).to_have_text("2 pages: 1 restored, 1 already sharp.")
    tab.press("100%")
    tab.page.get_by_label("Page").press("ArrowUp")
    tab.says("Already sharp")
    np.testing.assert_allclose(tab.canvas()[..., 0], stack[1] / 257, atol=0.51)


def test_a_z_stack_is_restored_in_depth_with_its_psf(tab, monkeypatch):
    psf = np.zeros((5, 7, 9), np.float32)
    psf[2, 3, 4] = 1
    psf = ndimage.gaussian_filter(psf, (0.7, 0.8, 1), mode="constant")
    beads = 4e4 * (np.random.default_rng(0).random((6, 24, 32)) < 0.005)
    stack = (100 + ndimage.convolve(beads, psf)).astype(np.uint16)
    tab.open(tiff(stack))
    monkeypatch.setattr(unblur, "deblur", deblur)
    tab.load_blur("psf.tif", tiff(psf))
    expect(tab["kernel-facts"]).to_contain_text("9 \u00d7 7 \u00d7 5")
    first, blur = tab.result(), tab.download("Save blur").path().read_bytes()
    assert first.max() > 2 * stack.max()
    np.testing.assert_allclose(first, deblur(stack, kernel=psf, device="cpu").image, atol=1)
    tab.set_strength(0.5)
    assert stack.max() < tab.result().max() < first.max()
    tab.set_strength(1)
    tab.load_blur("saved.npz", blur)
    expect(tab["origin"]).to_have_text("From saved.npz.")
    np.testing.assert_array_equal(tab.result(), first)


def test_what_a_file_holds_besides_is_noted(tab):
    plane = blurry_photo(32, 40)[..., 0]
    file = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(plane), fits.ImageHDU(plane, name="MASK")]).writeto(file)
    tab.open(file.getvalue(), "sky.fits")
    expect(tab["notes"]).to_contain_text("not deblurred")


def test_bad_files_get_a_message_and_names_stay_text(tab, estimator, tmp_path):
    session = tab.page.context.new_cdp_session(tab.page)
    dragged = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 99, "data": dragged})
    expect(tab["problem"]).to_contain_text("is a folder")

    name = "<b id=bold>x<b>.tif"
    tab.drop(b"words", name)
    expect(tab.page.get_by_role("alert")).to_contain_text(name)
    estimator.real = True
    tab.open(blurry_photo()[:4, :4, 0], verdict="That did not work")
    expect(tab.page.get_by_role("alert")).to_contain_text("8")
    estimator.real = False
    tab.open(name=name)
    expect(tab["problem"]).to_be_hidden()
    expect(tab["bold"]).to_have_count(0)


def test_leaving_the_page_asks_first_and_stops_its_job(tab, estimator):
    estimator.finish.clear()
    tab.drop()
    expect(tab["step"]).to_have_text("Fitting")
    tab.press("Fit")  # a browser asks only where the user has done something
    questions = []
    tab.page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept()))
    tab.page.reload()
    assert estimator.left.wait(PATIENCE)
    assert questions == ["beforeunload"]
