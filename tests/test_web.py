"""The server's API and guards, without a browser."""

import io
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time

import httpx
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms
from web_support import KERNEL, PATIENCE, Estimator, blurry_photo, serving

import unblur
from unblur.cli.serve import serve
from unblur.web import jobs, routes, work


@pytest.fixture
def client(tmp_path, monkeypatch):
    with (
        serving() as address,
        httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client,
    ):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        yield client
        assert not list(tmp_path.glob("unblur*")), "a temporary file outlived its request"


@pytest.fixture
def estimator(monkeypatch):
    monkeypatch.setattr(work, "deblur", estimator := Estimator())
    return estimator


def saved(save, array, **options):
    file = io.BytesIO()
    save(file, array, **options)
    return file.getvalue()


def upload(client, content=None, name="photo.tif"):
    content = content or saved(tifffile.imwrite, blurry_photo())
    response = client.post("/api/photos", params={"name": name}, content=content)
    return f"/api/photos/{response.raise_for_status().json()['id']}"


def settled(client, photo):
    deadline = time.monotonic() + PATIENCE
    while (state := client.get(photo).json())["job"]["state"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return state


def load_kernel(client, photo, kernel=KERNEL, strength=1):
    query = {"name": "k.npy", "strength": strength}
    client.post(f"{photo}/kernel", params=query, content=saved(np.save, kernel)).raise_for_status()
    return settled(client, photo)


def downloaded(client, photo):
    return tifffile.imread(io.BytesIO(client.get(f"{photo}/result?format=tiff").content))


def test_the_download_is_what_the_library_returns_with_its_profile(client):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = upload(client, saved(tifffile.imwrite, blurry_photo(), iccprofile=icc))
    client.post(f"{photo}/estimate?method=fast")
    expected = unblur.deblur(blurry_photo(), method="fast", device="cpu")
    assert settled(client, photo)["result"]["message"] == expected.message
    np.testing.assert_array_equal(downloaded(client, photo), expected.image, strict=True)
    assert icc in client.get(f"{photo}/result?format=tiff").content
    kernel = np.load(io.BytesIO(client.get(f"{photo}/kernel").content))
    np.testing.assert_array_equal(kernel, expected.kernel)
    losses = json.loads(client.get(f"{photo}/result?format=jpeg").headers["Unblur-Losses"])
    assert any("8 bits" in loss for loss in losses)


def test_an_unchanged_jpeg_is_not_encoded_again(client):
    file = io.BytesIO()
    Image.fromarray((blurry_photo() >> 8).astype(np.uint8)).save(file, "jpeg")
    photo = upload(client, file.getvalue())
    load_kernel(client, photo, strength=0)
    assert client.get(f"{photo}/result?format=jpeg").content == file.getvalue()


def test_every_page_of_a_stack_is_restored(client):
    stack = np.moveaxis(blurry_photo(32, 40), -1, 0)[:2]
    photo = upload(client, saved(tifffile.imwrite, stack))
    load_kernel(client, photo)
    expected = [unblur.deblur(page, kernel=KERNEL, device="cpu").image for page in stack]
    np.testing.assert_array_equal(downloaded(client, photo), expected)


def test_a_new_strength_reuses_the_kernel_and_its_gamma(client, estimator):
    photo = upload(client)
    client.post(f"{photo}/estimate?method=fast")
    settled(client, photo)
    client.post(f"{photo}/restore?strength=2")
    settled(client, photo)
    _, again = estimator.calls
    assert (again["kernel"].gamma, again["strength"]) == (1, 2)
    np.testing.assert_allclose(again["kernel"].kernel, KERNEL, atol=1e-6)


def test_cancel_stops_the_work_and_keeps_the_last_result(client, estimator):
    photo = upload(client)
    earlier = load_kernel(client, photo, KERNEL.T)["result"]
    client.post(f"{photo}/estimate?method=debid")
    assert estimator.started.wait(PATIENCE)
    assert client.get(photo).json()["result"]["preview"]
    client.post(f"{photo}/cancel")
    assert estimator.left.wait(PATIENCE)
    state = client.get(photo).json()
    assert (state["job"]["state"], state["result"]) == ("cancelled", earlier)


def test_a_large_photo_is_previewed_round_the_region(client, estimator, monkeypatch):
    monkeypatch.setattr(work, "PREVIEW_PIXELS", 32 * 32)
    photo = upload(client)
    client.post(f"{photo}/estimate", params={"method": "debid", "region": [76, 10, 20, 20]})
    assert estimator.started.wait(PATIENCE)
    assert client.get(photo).json()["result"]["preview"] == [64, 4, 32, 32]
    assert [call["region"] for call in estimator.calls] == [(12, 6, 20, 20), (76, 10, 20, 20)]
    assert client.get(f"{photo}/result?format=tiff").status_code == 409


def test_tiles_are_exact_at_full_zoom_and_halve_at_each_level(client):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 601), np.uint8)
    photo = upload(client, saved(tifffile.imwrite, pixels))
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


@pytest.mark.parametrize("content", [b"", b"words", saved(tifffile.imwrite, blurry_photo())[:900]])
@pytest.mark.parametrize("as_kernel", [False, True])
def test_a_bad_upload_is_refused_by_its_own_name(client, tmp_path, content, as_kernel):
    target = f"{upload(client)}/kernel" if as_kernel else "/api/photos"
    response = client.post(target, params={"name": "holiday.tif"}, content=content)
    assert response.status_code == 400
    assert "holiday.tif" in response.text
    assert str(tmp_path) not in response.text


@pytest.mark.parametrize("declared", [True, False])
def test_an_upload_over_the_limit_is_refused(client, monkeypatch, declared):
    monkeypatch.setattr(routes, "MAX_UPLOAD", 100)
    content = bytes(101) if declared else iter([bytes(60), bytes(60)])
    assert client.post("/api/photos?name=a", content=content).status_code == 413


def test_jobs_and_photos_are_limited_and_busy_photos_are_kept(client, estimator):
    *busy, idle = [upload(client) for _ in range(jobs.MAX_JOBS + 1)]
    answers = [client.post(f"{photo}/estimate?method=debid") for photo in [*busy, idle]]
    assert [answer.status_code for answer in answers] == [200] * jobs.MAX_JOBS + [429]
    newest = upload(client)
    assert [client.get(photo).status_code for photo in (busy[0], idle)] == [200, 404]
    client.delete(busy[0])
    assert client.post(f"{newest}/estimate?method=debid").status_code == 200


def test_a_failed_job_says_why_and_the_next_one_runs(client, monkeypatch):
    def exhausted(*arguments, **options):
        raise MemoryError("no room")

    photo = upload(client)
    client.post(f"{photo}/estimate?method=magic")
    assert "magic" in settled(client, photo)["job"]["error"]
    assert client.post(f"{photo}/estimate?method=fast&strength=nan").status_code == 422
    with monkeypatch.context() as patch:
        patch.setattr(work, "deblur", exhausted)
        assert "no room" in load_kernel(client, photo)["job"]["error"]
    assert load_kernel(client, photo)["job"]["state"] == "done"


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(unblur.InputError, match=f"port {port} is in use"):
            serve(port, browser=False)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_serves_on_loopback_and_stops_quietly():
    command = [sys.executable, "-m", "unblur", "serve", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            assert "Drop a blurry" in httpx.get(address, timeout=PATIENCE, trust_env=False).text
            server.send_signal(signal.SIGTERM)
            assert server.communicate(timeout=PATIENCE)[1] == ""
        finally:
            server.kill()
