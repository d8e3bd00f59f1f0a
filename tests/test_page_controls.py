"""The page in a browser: regions, parts, typed blurs, the keyboard and a narrow window."""

# ruff: noqa: F401, F811  (fixtures are imported)

import re

import numpy as np
import tifffile
from page_support import NARROW, context, host, playwright, tab
from playwright.sync_api import expect
from web_support import KERNEL, blurry_photo, darkened, estimator

import unblur
from unblur.report import Entry, write_index


def selected(tab):
    width, height, x, y = map(int, re.findall(r"\d+", tab["marks-help"].inner_text()))
    return x, y, width, height


def test_a_region_survives_slips_and_escape_and_takes_keys_after_a_drag(tab, estimator):
    tab.open()
    tab.press("Select region")
    tab.drag((20, 20), (20.4, 20.4))
    expect(tab.button("Use this region")).to_be_disabled()
    tab.drag((10, 10), (40, 40))
    for key in ("ArrowRight", "Shift+ArrowDown"):
        tab.page.keyboard.press(key)
    assert selected(tab) == (13, 10, 30, 33)
    tab.drag((60, 10), (90, 50), release=False)
    tab.page.keyboard.press("Escape")
    tab.page.mouse.up()
    tab.page.keyboard.press("Escape")
    assert selected(tab) == (13, 10, 30, 33)
    tab.drag((20, 20), (27, 25))
    tab.drag((50, 48), (60, 58))  # by its corner
    assert selected(tab) == (20, 15, 40, 43)

    # Neither drawing a region nor a cancelled estimate from it changes what the result is from.
    expect(tab["origin"]).to_have_text("Quality: Balanced.")
    estimator.finish.clear()
    tab.page.keyboard.press("Enter")
    expect(tab["step"]).to_have_text("Fitting")
    assert estimator.calls[-1]["region"] == (20, 15, 40, 43)
    tab.press("Cancel")
    tab.says("Blur removed")
    expect(tab["origin"]).to_have_text("Quality: Balanced.")


def test_parts_are_marked_with_boxes_and_a_brush(tab, estimator):
    tab.open()
    tab.press("Only this part")
    tab.drag((4, 4), (24, 28))
    tab.drag((30, 4), (50, 24))
    tab.page.keyboard.press("Delete")
    tab.press("Brush")
    tab.drag((60, 20), (80, 20))
    tab.drag((80, 20), (80, 50))
    expect(tab["marks-help"]).to_contain_text("2 parts")
    tab.press("Restore these parts")
    expect(tab["origin"]).to_have_text("Quality: Balanced, on 2 parts.")
    box, mask = estimator.calls[-1]["only"]
    assert box == (4, 4, 20, 24)
    assert (mask.shape, mask.dtype) == ((64, 96), bool)
    assert mask[18:22, 60:80].all()
    assert mask[20:50, 78:82].all()
    assert not mask[26:, :74].any()
    expect(tab.page.locator(".outline.restored")).to_have_count(2)

    tab.press("Change the parts")
    tab.page.get_by_text("Type a blur").click()
    tab.press("Preview")
    expect(tab["after-label"]).to_have_text("Preview")
    # Moving the view on a slow link must not start another preview in place of the result.
    arrival, release = tab.hold("/restore")
    tab.press("Apply to the parts")
    arrival()
    tab.press("Zoom in")
    release()
    expect(tab["origin"]).to_have_text("Typed disc:7, on 2 parts.")
    tab.download()
    np.testing.assert_array_equal(estimator.calls[-1]["only"][1], mask)


def test_a_marked_part_is_restored_by_the_library_and_keeps_to_its_box(tab, estimator):
    estimator.real = True
    tab.open()
    tab.press("Only this part")
    tab.drag((8, 8), (56, 48))
    tab.press("Restore these parts")
    expect(tab.page.locator(".outline.restored")).to_have_count(1)
    expect(tab["message"]).to_contain_text("8,8,48,40")
    changed = (tab.result() != blurry_photo()).any(2)
    assert changed[8:48, 8:56].sum() == changed.sum() > 1000


def test_parts_that_were_found_can_be_accepted_or_changed(tab, estimator):
    estimator.verdicts, estimator.parts = (
        ["uncertain"],
        (unblur.Part((8, 8, 40, 32), False, KERNEL),),
    )
    tab.open(verdict="Not sure about this one")
    expect(tab.page.locator(".outline:not(.restored)")).to_be_visible()
    tab.press("Accept the parts")
    tab.says("Blur removed")
    assert estimator.calls[-1]["only"] == [(8, 8, 40, 32)]
    tab["results"].select_option(index=0)
    tab.press("Change the parts")
    tab.drag((20, 20), (30, 24))
    tab.press("Restore these parts")
    tab.says("Blur removed")
    assert estimator.calls[-1]["only"] == [(18, 12, 40, 32)]


def test_a_typed_blur_is_previewed_on_what_is_in_view_and_then_applied(tab, estimator):
    tab.open()
    tab.set_strength(2)
    tab.page.get_by_text("Type a blur").click()
    tab["shape"].select_option("line")
    tab.page.get_by_label("Length").fill("11")
    tab.page.get_by_label("Angle").fill("30")
    expect(tab["message"]).to_contain_text("This is line:11@30")
    expect(tab["after-label"]).to_have_text("Preview")
    expect(tab.button("Download")).to_be_disabled()
    assert (estimator.calls[-1]["kernel"], estimator.calls[-1]["shape"]) == (
        "line:11@30",
        (64, 96, 3),
    )

    tab.press("Zoom in")
    expect(tab["previewed"]).to_be_visible()
    assert 60 < estimator.calls[-1]["shape"][1] < 72
    tab.press("Cancel")
    tab.says("Blur removed")
    tab.press("Preview")
    tab.says("Only a preview")
    tab.set_strength(3)
    tab.press("100%")
    tab.press("Apply")
    expect(tab["origin"]).to_have_text("Typed line:11@30.")
    tab.says("Typed blur applied")  # nothing has checked that it removed a blur
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo(), 3))


def test_buttons_keep_the_keyboards_focus(tab, estimator):
    tab.open()
    arrival, release = tab.hold("/result")
    tab.button("Download").press("Enter")
    arrival()
    release()
    expect(tab["saved"]).to_contain_text("Saved")
    expect(tab.button("Download")).to_be_focused()
    tab.button("Select region").press("Enter")
    tab.button("Clear region").press("Enter")
    expect(tab.button("Clear region")).to_be_disabled()
    expect(tab.button("Clear region")).to_be_focused()
    estimator.finish.clear()
    tab.button("Estimate again").press("Enter")
    tab.button("Cancel").press("Enter")
    tab.says("Blur removed")
    expect(tab["canvas"]).to_be_focused()  # as its button has gone


def test_by_keyboard_in_a_narrow_window(tab, estimator, tmp_path):
    page = tab.page
    page.set_viewport_size({"width": 340, "height": 640})
    estimator.finish.clear()
    tifffile.imwrite(path := tmp_path / f"{'long name ' * 9}.tif", blurry_photo())
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
    chooser.value.set_files(path)
    expect(tab["step"]).to_have_text("Fitting")
    assert page.evaluate("document.documentElement.scrollWidth") == 340

    expect(tab["canvas"]).to_be_focused()
    for key in "1++++":
        page.keyboard.press(key)
    expect(tab["zoom"]).to_have_text("506%")
    before = tab.canvas()
    page.keyboard.press("ArrowRight")
    assert not np.array_equal(tab.canvas(), before)
    for key in ("0", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(tab["divider"]).to_have_attribute("aria-valuenow", "45")

    # A strength chosen during the estimate is applied when that ends.
    page.get_by_label("Strength").press("ArrowRight")
    estimator.finish.set()
    np.testing.assert_array_equal(tab.result(), darkened(blurry_photo(), 1.1))
    assert [call["strength"] for call in estimator.calls] == [1, 1, 1.1]

    tab.button("Select region").press("Enter")
    for key in ("ArrowLeft", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(tab["origin"]).to_contain_text("from")
    x, y, width, height = estimator.calls[-1]["region"]
    assert (x + width, y, height) == (72, 16, 32)
    assert x < 24


def test_on_a_phone_the_photo_and_its_buttons_are_in_sight_together(tab, estimator):
    tab.page.set_viewport_size(NARROW)
    estimator.verdicts = ["uncertain"]
    tab.open(verdict="Not sure about this one")
    for opener, use in [
        ("Select region", "Use this region"),
        ("Mark a part", "Restore these parts"),
    ]:
        tab.press(opener)
        for control in (tab["stage"], tab.button(use), tab["clear"]):
            expect(control).to_be_in_viewport(ratio=0.99)
    tab.page.get_by_text("Type a blur").click()
    tab.page.get_by_label("Diameter").fill("9")
    for control in (tab["stage"], tab["size"]):
        expect(control).to_be_in_viewport(ratio=0.99)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]


def test_a_folders_index_fits_a_phone(context, tmp_path):
    source, output, report = (
        tmp_path / f"IMG_20260101_120000.{end}" for end in ("jpg", "png", "html")
    )
    entry = Entry(source, output, "deblurred", "Removed a blur 19 px across.", 12.5, report)
    write_index(tmp_path / "index.html", [entry])
    with context.new_page() as page:
        page.set_viewport_size(NARROW)
        page.goto((tmp_path / "index.html").as_uri())
        for text in ("report", "Removed a blur"):
            expect(page.get_by_text(text).last).to_be_in_viewport(ratio=0.99, timeout=2000)
