"""The server's API and guards, without a browser."""

# ruff: noqa: F401, F811  (fixtures are imported)

import io
import json
import socket
import tempfile
import time

import httpx
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageCms
from web_support import KERNEL, PATIENCE, blurry_photo, darkened, estimator, saved, serving, tiff

import unblur
from unblur import files
from unblur.cli.serve import serve
from unblur.web import jobs, routes, work


@pytest.fixture
def client(tmp_path, monkeypatch):
    with (
        serving() as host,
        httpx.Client(base_url=host.address, timeout=PATIENCE, trust_env=False) as client,
    ):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        yield client
        assert not list(tmp_path.glob("*unblur*")), "a temporary file outlived its request"


def upload(client, content=None, name="photo.tif"):
    content = content or tiff(blurry_photo())
    response = client.post("/api/photos", params={"name": name}, content=content)
    return f"/api/photos/{response.raise_for_status().json()['id']}"


def settled(client, photo):
    deadline = time.monotonic() + PATIENCE
    while (state := client.get(photo).json())["job"]["state"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return state


def restore(client, photo, **recipe):
    client.post(f"{photo}/restore", json=recipe).raise_for_status()
    return settled(client, photo)


def load_kernel(client, photo, kernel=KERNEL):
    client.post(f"{photo}/blur?name=k.npy", content=saved(np.save, kernel)).raise_for_status()
    return settled(client, photo)


def download(client, photo, format="tiff", thing="result"):
    version = client.get(photo).json()["results"][-1]["version"]
    return client.get(f"{photo}/{thing}", params={"version": version, "format": format})


def downloaded(client, photo):
    return tifffile.imread(io.BytesIO(download(client, photo).content))


def test_the_download_is_what_the_library_returns_with_its_profile(client):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = upload(client, tiff(blurry_photo(), iccprofile=icc))
    (result,) = restore(client, photo, method="fast")["results"]
    declared = unblur.Recording(curve="srgb")
    expected = unblur.deblur(blurry_photo(), method="fast", device="cpu", recording=declared)
    assert result["message"] == expected.message
    np.testing.assert_array_equal(downloaded(client, photo), expected.image, strict=True)
    assert icc in download(client, photo).content
    kernel = np.load(io.BytesIO(download(client, photo, "npy", "blur").content))
    np.testing.assert_array_equal(kernel, expected.kernel)
    losses = json.loads(download(client, photo, "jpeg").headers["Unblur-Losses"])
    assert any("8 bits" in loss for loss in losses)


def test_an_unchanged_jpeg_is_not_encoded_again(client):
    file = io.BytesIO()
    Image.fromarray((blurry_photo() >> 8).astype(np.uint8)).save(file, "jpeg")
    photo = upload(client, file.getvalue())
    number = load_kernel(client, photo)["results"][0]["number"]
    client.post(f"{photo}/adjust", params={"number": number, "strength": 0})
    settled(client, photo)
    assert download(client, photo, "jpeg").content == file.getvalue()


def test_every_page_of_a_stack_is_restored(client):
    stack = np.moveaxis(blurry_photo(32, 40), -1, 0)[:2]
    photo = upload(client, tiff(stack))
    load_kernel(client, photo)
    expected = [unblur.deblur(page, kernel=KERNEL, device="cpu").image for page in stack]
    np.testing.assert_array_equal(downloaded(client, photo), expected)


def test_what_the_file_declares_goes_to_every_run(client, estimator, tmp_path):
    plane = blurry_photo()[..., 0]
    (tmp_path / "counts.tif").write_bytes(content := tiff(plane, ome=True))
    photo = upload(client, content)
    number = restore(client, photo)["results"][0]["number"]
    client.post(f"{photo}/adjust", params={"number": number, "strength": 2})
    settled(client, photo)
    load_kernel(client, photo)
    recording = files.read(tmp_path / "counts.tif").recording
    assert recording.counts
    assert [call["recording"] for call in estimator.calls] == [recording] * 4


def test_a_replaced_result_is_never_sent_in_place_of_another(client, estimator):
    photo = upload(client)
    (first,) = restore(client, photo)["results"]
    client.post(f"{photo}/adjust", params={"number": first["number"], "strength": 2})
    settled(client, photo)
    assert client.get(f"{photo}/result?format=tiff&version={first['version']}").status_code == 404


def test_cancel_stops_the_work_and_keeps_the_last_result(client, estimator):
    photo = upload(client)
    earlier = load_kernel(client, photo)["results"]
    estimator.finish.clear()
    client.post(f"{photo}/restore", json={})
    assert estimator.started.wait(PATIENCE)
    assert client.get(photo).json()["preview"]
    client.post(f"{photo}/cancel")
    assert estimator.left.wait(PATIENCE)
    state = client.get(photo).json()
    assert (state["job"]["state"], state["preview"], state["results"]) == (
        "cancelled",
        None,
        earlier,
    )


def test_a_large_photo_is_previewed_round_the_region(client, estimator, monkeypatch):
    monkeypatch.setattr(work, "PREVIEW_PIXELS", 32 * 32)
    photo = upload(client)
    estimator.finish.clear()
    client.post(f"{photo}/restore", json={"region": [76, 10, 20, 20]})
    assert estimator.started.wait(PATIENCE)
    assert client.get(photo).json()["preview"]["box"] == [64, 4, 32, 32]
    assert [call["region"] for call in estimator.calls] == [(12, 6, 20, 20), (76, 10, 20, 20)]


def test_a_typed_blur_shrinks_with_the_view_that_it_is_previewed_on(client, estimator):
    photo = upload(client)
    recipe = {"typed": {"shape": "line", "size": 9, "angle": 30}}
    viewport = {"page": 0, "box": [10, 4, 200, 41], "block": 2}
    client.post(f"{photo}/preview", json={"recipe": recipe, "viewport": viewport})
    preview = settled(client, photo)["preview"]
    assert (preview["box"], estimator.calls[0]["kernel"]) == ([10, 4, 86, 40], "line:4.5@30")
    png = client.get(f"{photo}/preview?version={preview['version']}").content
    binned = blurry_photo()[4:44, 10:].reshape(20, 2, 43, 2, 3).mean((1, 3))
    np.testing.assert_allclose(Image.open(io.BytesIO(png)), darkened(binned) / 257, atol=0.51)


@pytest.mark.parametrize(("block", "box"), [(1, [32, 16, 32, 32]), (2, [0, 0, 96, 63])])
def test_a_typed_preview_is_a_little_coarser_or_else_smaller(
    client, estimator, monkeypatch, block, box
):
    monkeypatch.setattr(work, "TYPED_PREVIEW_PIXELS", 32 * 32)
    photo = upload(client)
    recipe = {"typed": {"shape": "disc", "size": 9}}
    viewport = {"page": 0, "box": [0, 0, 96, 64], "block": block}
    client.post(f"{photo}/preview", json={"recipe": recipe, "viewport": viewport})
    assert settled(client, photo)["preview"]["box"] == box


def test_a_typed_blur_too_small_for_the_view_is_previewed_as_none(client):
    photo = upload(client)
    recipe = {"typed": {"shape": "disc", "size": 3}}
    viewport = {"page": 0, "box": [0, 0, 96, 64], "block": 4}
    client.post(f"{photo}/preview", json={"recipe": recipe, "viewport": viewport})
    assert settled(client, photo)["preview"]["kernel"]["sides"] == [1, 1]


def test_a_bayer_mosaic_is_noted_and_comes_back_whole_with_its_history(client, estimator):
    mosaic = fits.PrimaryHDU(blurry_photo()[..., 0], fits.Header({"BAYERPAT": "RGGB"}))
    mosaic.writeto(file := io.BytesIO())
    opened = client.post("/api/photos?name=a.fits", content=file.getvalue()).json()
    assert "Bayer" in opened["notes"][-1]
    load_kernel(client, photo := f"/api/photos/{opened['id']}")
    with fits.open(io.BytesIO(download(client, photo, "fits").content)) as (result,):
        np.testing.assert_array_equal(result.data, darkened(blurry_photo()[..., 0]))
        assert "PSF 5x3" in str(result.header["HISTORY"])


def test_tiles_are_exact_at_full_zoom_and_halve_at_each_level(client):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 601), np.uint8)
    photo = upload(client, tiff(pixels))
    tile = f"{photo}/tile?version=0&page=0&row=0&level={{}}&column={{}}".format
    exact, halved = (Image.open(io.BytesIO(client.get(tile(n, 1 - n)).content)) for n in (0, 1))
    np.testing.assert_array_equal(exact, pixels[:, 512:])
    assert halved.size == (301, 10)
    assert client.get(tile(0, 2)).status_code == client.get(tile(20, 0)).status_code == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
        ({"Host": "example.test", "Origin": "http://example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_is_answered(client, headers, status):
    assert client.get("/", headers=headers).status_code == status
    assert client.post(f"{upload(client)}/cancel", headers=headers).status_code == status


def test_only_the_page_is_served(client):
    assert "default-src 'self'" in client.get("/").headers["Content-Security-Policy"]
    for path in ("/docs", "/%2e%2e/app.py"):
        assert client.get(path).status_code == 404


@pytest.mark.parametrize("name", ["../kept.tif", "{}/kept.tif", "a\0b", "é" * 999])
def test_a_name_is_never_a_path(client, tmp_path, name):
    (tmp_path / "kept.tif").write_text("kept")
    upload(client, name=name.format(tmp_path))
    assert (tmp_path / "kept.tif").read_text() == "kept"


@pytest.mark.parametrize("content", [b"", b"words", tiff(blurry_photo())[:900]])
def test_a_bad_upload_is_refused_by_its_own_name(client, tmp_path, content):
    refusal = client.post("/api/photos?name=holiday.tif", content=content)
    assert refusal.status_code == 400
    client.post(f"{(photo := upload(client))}/blur?name=holiday.tif", content=content)
    for message in (refusal.text, settled(client, photo)["job"]["error"]):
        assert "holiday.tif" in message
        assert str(tmp_path) not in message


@pytest.mark.parametrize("declared", [True, False])
def test_an_upload_over_the_limit_is_refused(client, monkeypatch, declared):
    monkeypatch.setattr(routes, "MAX_UPLOAD", 100)
    content = bytes(101) if declared else iter([bytes(60), bytes(60)])
    assert client.post("/api/photos?name=a", content=content).status_code == 413


def test_when_memory_is_full_more_is_refused_and_nothing_is_dropped(client, estimator, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_HELD", 2.5 * blurry_photo().nbytes)
    photo = upload(client)
    (result,) = restore(client, photo)["results"]
    assert client.post(f"{photo}/restore", json={}).status_code == 507
    assert client.post("/api/photos?name=a", content=tiff(blurry_photo())).status_code == 507
    assert download(client, photo).status_code == 200
    client.delete(f"{photo}/result?number={result['number']}")
    upload(client)


def test_a_failed_job_says_why_and_the_next_one_runs(client):
    photo = upload(client)
    assert "magic" in restore(client, photo, method="magic")["job"]["error"]
    assert client.post(f"{photo}/restore", json={"strength": "nan"}).status_code == 422
    assert load_kernel(client, photo)["job"]["state"] == "done"


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(unblur.InputError, match=f"port {port} is in use"):
            serve(port, browser=False)
