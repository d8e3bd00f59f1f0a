"""Dask clusters, all on this machine."""

import os
import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from cli_support import command_fixture, contents, put, started, tree  # noqa: F401
from dask.utils import parse_bytes
from distributed import Client, LocalCluster

from unblur.batch import cluster, pool
from unblur.batch.items import Item, Receipt
from unblur.batch.request import Request
from unblur.cli.display import Display

GIVEN = "--kernel k.npy --gamma 1 --device cpu --method fast"


def test_a_cluster_that_loses_a_worker_matches_a_local_run(command, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for seed in range(6):
        put(f"in/{seed}.png", seed)
    Path("elsewhere").mkdir()
    quiet = {"cwd": "elsewhere", "stderr": subprocess.DEVNULL}
    found = f"--scheduler-file {tmp_path}/scheduler.json --host 127.0.0.1 --no-dashboard"
    found += " --dashboard-address 127.0.0.1:0"
    with ExitStack() as stack:
        stack.enter_context(started(f"dask scheduler {found} --port 0", **quiet))
        worker = f"dask worker {found} --nthreads 1 --no-nanny --local-directory ."
        workers = [stack.enter_context(started(worker, **quiet)) for _ in range(2)]
        for name in tree("in"):
            assert command(f"in/{name} {GIVEN} -o local/").status == 0
        while not Path("scheduler.json").exists():
            time.sleep(0.1)
        with Client(scheduler_file="scheduler.json") as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        # The second result to be shown kills a worker.
        show = Display.receipt

        def show_and_kill(display, receipt):
            show(display, receipt)
            if display.counts.total() == 2:
                workers[0].kill()

        monkeypatch.setattr(Display, "receipt", show_and_kill)
        status, records, _ = command(f"in {GIVEN} --json -o out --scheduler {address}")
        assert (status, workers[0].wait(10) != 0) == (0, True)
    assert sorted(record["output"] for record in records) == [f"out/{n}" for n in tree("in")]
    assert contents("out") == contents("local")


@pytest.fixture
def local(tmp_path):
    """One worker of two threads, which its nanny starts again when it dies."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=100, **where) as local:
        yield local


def test_only_the_file_that_kills_fails_and_a_wait_for_workers_is_announced(local, monkeypatch):
    def run(group, _):
        time.sleep(0.2)
        if group[0].source.name == "poison":
            os._exit(1)
        time.sleep(0.2)
        return [Receipt(group[0], "deblurred", "")]

    monkeypatch.setattr(cluster, "run", run)
    monkeypatch.setattr(cluster, "_MOST_DEATHS", 2)
    groups = [(Item(Path(name), Path("out"), ""),) for name in ("poison", "beside", "behind")]
    said, deadline = [], time.monotonic() + 100

    def say(line):
        assert time.monotonic() < deadline, "the worker was not started again"
        said.append(line)

    receipts = cluster.run_on_cluster(groups, Request(), local.scheduler_address, say)
    assert {receipt.item.source.name: receipt.status for receipt in receipts} == {
        "poison": "failed",
        "beside": "deblurred",
        "behind": "deblurred",
    }
    assert said[0].startswith("Waiting for a worker")


def test_the_documented_workers_have_memory_for_a_large_photo():
    manual = (Path(__file__).parent.parent / "docs/batches.md").read_text("utf-8")
    commands = re.findall(r"dask worker tcp.*", manual)
    needed = pool._WORKER_BYTES + 24e6 * pool._PIXEL_BYTES
    assert commands
    for command in commands:  # Dask pauses a worker at 80% of its limit
        assert 0.8 * parse_bytes(re.search(r"--memory-limit (\S+)", command)[1]) > needed
