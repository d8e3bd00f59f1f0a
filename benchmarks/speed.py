"""Time every method, and `simulate` and `score`, through the API and the command.

    python benchmarks/speed.py --sizes 256,1MP --only fast,score --device cpu

Each figure comes from a fresh process. docs/speed.md explains the columns.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from skimage.color import rgb2gray
from skimage.draw import disk
from skimage.restoration import richardson_lucy
from torch.profiler import ProfilerActivity, profile

import unblur
from unblur.bench.metrics import score_picture
from unblur.bench.worker import MEGABYTE, SAMPLING
from unblur.blur.simulate import degrade, shake_kernel
from unblur.devices import resolve_device
from unblur.files import read, write

#: Height, width, and the extent of the shake in pixels.
SIZES = {
    "256": (256, 256, 15),
    "1MP": (816, 1224, 25),
    "4MP": (1632, 2448, 35),
    "12MP": (3000, 4000, 45),
    "24MP": (4000, 6000, 55),
}
TOOLS = ("simulate", "score")
#: These run up to 5,000 steps, for hours on a CPU, so they are timed for `--steps` steps.
LONG_FITS = ("debid-paper", "deep-url", "selfdeblur")
GAMMA, NOISE = 2.2, 0.005
#: A process is stopped at this share of the memory that was free, before the machine swaps.
MEMORY_SHARE = 0.8
#: The profiler's names for the calls that do each kind of work. None of them calls another.
OPERATORS = {
    "fft": ("aten::_fft_r2c", "aten::_fft_c2r", "aten::_fft_c2c"),
    "conv": ("aten::convolution", "aten::convolution_backward"),
}
COLUMNS = {
    "size": "5",
    "task": "15",
    "route": "7",
    "seconds": "8.2f",
    "cpu_seconds": "11.2f",
    "yardsticks": "10.2f",
    "peak_mb": "7.0f",
    "gpu_mb": "6.0f",
    "fft": "4.0%",
    "conv": "4.0%",
    "status": "",
}
Row = dict[str, Any]


def scene(height: int, width: int) -> np.ndarray:
    """Dead leaves: overlapping discs of all sizes, whose edges and spectrum are like a photo's."""
    random = np.random.default_rng(0)
    picture = np.full((height, width, 3), 128, np.uint8)
    radii = 4 * (1 + random.pareto(1.5, height * width // 400))
    for radius in np.minimum(radii, height / 8):
        disc = disk(random.random(2) * (height, width), radius, shape=(height, width))
        picture[disc] = random.integers(20, 200) + random.integers(0, 40, 3)
    return picture


def simulated(sharp: np.ndarray, extent: int) -> np.ndarray:
    blurry = degrade(sharp / 255, shake_kernel(extent), gamma=GAMMA, noise=NOISE)
    return np.rint(255 * blurry).astype(np.uint8)


def prepare(folder: Path, size: str) -> float:
    """Write the test pictures, and return the CPU seconds of one yardstick on the blurry one."""
    height, width, extent = SIZES[size]
    sharp = scene(height, width)
    blurry = simulated(sharp, extent)
    write(folder / "sharp.png", [sharp])
    write(folder / "blurry.png", [blurry])
    grey, box = rgb2gray(blurry), np.ones((35, 35))
    # System time is left out, for it depends on the allocator's state more than on the work.
    before = os.times().user
    richardson_lucy(grey, box / box.sum(), num_iter=50)
    return os.times().user - before


def api_call(task: str, size: str, folder: Path, options: argparse.Namespace) -> Callable[[], Any]:
    sharp, blurry = (read(folder / name).pages[0] for name in ("sharp.png", "blurry.png"))
    if task == "simulate":
        return partial(simulated, sharp, SIZES[size][2])
    if task == "score":
        return partial(score_picture, blurry, sharp)
    steps = options.steps if task in LONG_FITS else None
    return partial(unblur.deblur, blurry, method=task, steps=steps, device=options.device)


def command(task: str, size: str, folder: Path, options: argparse.Namespace) -> list[object]:
    program = Path(sysconfig.get_path("scripts"), "unblur")
    sharp, blurry = folder / "sharp.png", folder / "blurry.png"
    output = ["-o", folder / "output.png", "--overwrite"]
    if task == "simulate":
        blur = ["--shake", SIZES[size][2], "--gamma", GAMMA, "--noise", NOISE]
        return [program, task, sharp, *blur, *output]
    if task == "score":
        return [program, task, blurry, sharp]
    steps = ["--steps", options.steps] if task in LONG_FITS else []
    return [program, blurry, "--method", task, "--device", options.device, *steps, *output]


def timed(call: Callable[[], Any]) -> Row:
    start, cpu_start = time.perf_counter(), time.process_time()
    result = call()
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "gpu_mb": torch.cuda.max_memory_allocated() / MEGABYTE or None,
        "status": getattr(result, "status", ""),
    }


def profiled(call: Callable[[], Any], on_cuda: bool) -> Row:
    """The share of a call's time that is spent in each kind of operator."""
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA][: 1 + on_cuda]
    with profile(activities=activities) as profiler:
        seconds = timed(call)["seconds"]
    spent: Counter[str] = Counter()
    if on_cuda:
        spent.update({each.key: each.device_time_total / 1e6 for each in profiler.key_averages()})
    else:  # the raw events, since averaging a search's takes minutes
        for event in profiler.profiler.kineto_results.events():
            spent[event.name()] += event.duration_ns() / 1e9
    return {kind: sum(spent[name] for name in names) / seconds for kind, names in OPERATORS.items()}


def on_threads(count: int) -> dict[str, str]:
    """The environment for a process that is to use so many."""
    return os.environ | dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(count))


def watch(words: list[object], options: argparse.Namespace) -> tuple[Row, str | None]:
    """Run a process within the limits. Returns its cost, and its output if it succeeded."""
    environment = on_threads(options.threads)
    allowed, peak, stopped = MEMORY_SHARE * psutil.virtual_memory().available, 0, ""
    start, before = time.perf_counter(), os.times()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        arguments = [str(word) for word in words]
        process = subprocess.Popen(arguments, stdout=out, stderr=errors, env=environment)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            if peak > allowed or time.perf_counter() - start > options.limit:
                stopped = "out of memory" if peak > allowed else f"over {options.limit:g} s"
                process.kill()
            time.sleep(SAMPLING)
        seconds, after = time.perf_counter() - start, os.times()
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            last_words = errors.read().strip().rpartition("\n")[2]
            return {"status": f"stopped: {stopped or last_words}"}, None
        cpu_seconds = sum(after[2:4]) - sum(before[2:4])
        return {
            "seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "peak_mb": peak / MEGABYTE,
        }, out.read()


def measure(task: str, route: str, size: str, folder: Path, options: argparse.Namespace) -> Row:
    if route == "command":
        return watch(command(task, size, folder, options), options)[0]
    child = [sys.executable, __file__, *sys.argv[1:], "--child", task, size, folder]
    row, output = watch([*child, "time"], options)
    if output:
        row |= json.loads(output)
        # Apart from the timed run, to which the profiler would add time and memory.
        if options.profile:
            row |= json.loads(watch([*child, "profile"], options)[1] or "{}")
    return row


def line(row: Row) -> str:
    def cell(name: str, form: str) -> str:
        if row.get(name) is None:
            return "-".rjust(len(format(0, form))) if "." in form else ""
        return format(row[name], form)

    return "  ".join(cell(name, form) for name, form in COLUMNS.items()).rstrip()


def add_lists(parser: argparse.ArgumentParser, **lists: list[str]) -> None:
    """Add options that each take some of their choices, with commas between. The default is all."""

    def chosen(choices: list[str], text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(f"takes {','.join(choices)}, not {min(unknown)}")
        return text.split(",")

    for name, choices in lists.items():
        kind = partial(chosen, choices)
        parser.add_argument(f"--{name}", type=kind, default=choices, help=",".join(choices))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_lists(parser, sizes=[*SIZES], only=[*TOOLS, *unblur.METHODS], routes=["api", "command"])
    parser.add_argument("--device", default="cpu", help="cpu (the default) or cuda")
    parser.add_argument("--threads", type=int, default=1, help="CPU threads (1)")
    parser.add_argument("--steps", type=int, default=10, help=f"for {', '.join(LONG_FITS)} (10)")
    parser.add_argument("--limit", type=float, default=600, help="seconds for one process (600)")
    parser.add_argument("--no-profile", dest="profile", action="store_false")
    parser.add_argument("--json", type=Path, help="also save the rows in this file")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    try:
        options.device = str(resolve_device(options.device))
    except unblur.InputError as error:
        parser.error(str(error))
    return options


def main() -> None:
    options = arguments()
    if options.child:
        task, size, folder, mode = options.child
        call = api_call(task, size, Path(folder), options)
        on_cuda = options.device.startswith("cuda") and task not in TOOLS
        print(json.dumps(timed(call) if mode == "time" else profiled(call, on_cuda)))
        return
    print(f"torch {torch.__version__}, {options.device}, {options.threads} thread(s)")
    print("  ".join(name.ljust(int(form.partition(".")[0] or 0)) for name, form in COLUMNS.items()))
    rows: list[Row] = []
    too_much = set()
    for size in (size for size in SIZES if size in options.sizes):
        with tempfile.TemporaryDirectory() as folder:
            yardstick = prepare(Path(folder), size)
            figures = {"cpu_seconds": yardstick, "yardsticks": 1.0}
            rows.append({"size": size, "task": "yardstick", "route": "api"} | figures)
            print(line(rows[-1]), flush=True)
            for task, route in ((task, route) for task in options.only for route in options.routes):
                row: Row = {"size": size, "task": task, "route": route}
                if task in too_much:
                    row["status"] = "left out: an earlier run was stopped"
                else:
                    row |= measure(task, route, size, Path(folder), options)
                if "seconds" in row:
                    spent = row["cpu_seconds" if options.device == "cpu" else "seconds"]
                    row["yardsticks"] = spent / yardstick
                else:
                    too_much.add(task)
                if task in LONG_FITS and "seconds" in row:
                    row["status"] = f"{options.steps} steps"
                rows.append(row)
                print(line(row), flush=True)
                if options.json:
                    options.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
