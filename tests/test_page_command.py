"""`unblur serve` as a process, with its real worker, when either of them is killed."""

# ruff: noqa: F401, F811  (fixtures are imported)

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import numpy as np
import psutil
import pytest
from page_support import Tab, context, playwright, wait_until
from playwright.sync_api import expect
from web_support import KERNEL, PATIENCE, blurry_photo, saved

import unblur


@contextmanager
def command(folder):
    """The server and its address, with its temporary files in `folder`."""
    arguments = [sys.executable, "-m", "unblur", "serve", "--no-browser", "--device", "cpu"]
    environment = os.environ | {"TMPDIR": str(folder), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield server, re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
        finally:
            server.kill()


def worker_of(server):
    children = psutil.Process(server.pid).children()
    return next(child for child in children if "unblur.web.worker" in child.cmdline())


def test_a_killed_job_fails_alone_and_a_killed_server_leaves_no_picture(context, tmp_path):
    expected = unblur.deblur(blurry_photo(), kernel=KERNEL, device="cpu").image
    with command(tmp_path) as (server, address), Tab.opened(context, address) as tab:
        tab.page.get_by_label("Quality").select_option("Best quality")
        tab.drop()
        expect(tab["kernel"]).to_be_visible()
        tab.load_blur("kernel.npy", saved(np.save, KERNEL))  # which cancels the estimate
        expect(tab["origin"]).to_have_text("From kernel.npy.")

        (worker := worker_of(server)).suspend()
        tab.press("Estimate again")
        expect(tab["step"]).to_have_text("Starting")
        worker.kill()  # as the system does when memory runs out
        expect(tab["problem"]).to_contain_text("lack of memory")
        np.testing.assert_array_equal(tab.result(), expected)

        # A blur's file is on the disk for as long as its job runs, here in a new worker.
        tab.load_blur("kernel.npy", saved(np.save, KERNEL))
        wait_until(lambda: any(path.is_file() for path in tmp_path.rglob(".unblur*/file")))
        worker = worker_of(server)
        server.kill()
        tab.says("No answer from unblur")
        expect(tab.button("Download")).to_be_disabled()
        wait_until(lambda: not list(tmp_path.glob("*unblur*")))
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_serves_on_loopback_and_stops_quietly(tmp_path):
    with command(tmp_path) as (server, address):
        assert "Drop a blurry" in httpx.get(address, timeout=PATIENCE, trust_env=False).text
        server.terminate()
        assert server.communicate(timeout=PATIENCE)[1] == ""
        assert not list(tmp_path.glob("*unblur*"))
