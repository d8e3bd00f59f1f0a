"""The one gradient-descent loop, shared by every method that trains weights on its input."""

import copy
import hashlib
import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from unblur.disk import atomic
from unblur.errors import InputError
from unblur.papers.task import Task
from unblur.progress import SILENT, Reporter
from unblur.settings import DebidSettings, SelfDeblurSettings

#: Takes the step's number and its own generator. Gives the loss, and a 2-D kernel to show.
Loss = Callable[[int, torch.Generator], tuple[Tensor, Tensor]]

#: An accelerator's losses are read in rounds of this many steps, since each read makes it idle.
ROUND = 25
TIMED_ROUNDS = 3  # the first warms caches and is left out; the next ones give the forecast
LONG_FIT_SECONDS = 120  # a shorter fit needs no more than its progress bar
SAVE_EVERY_SECONDS = 60  # the most work that a killed process loses
ADVICE = "Name another checkpoint file."
MEMORY_LIMIT = 16e9  # bytes; a fit that needs more would run for days, or be killed for its memory


@dataclass(frozen=True)
class Checkpoint:
    """The file that holds an unfinished fit, and a digest of everything that the fit depends on.

    Where a method runs several fits in turn, `level` numbers them. The file holds the latest.
    """

    path: Path
    identity: str
    level: int = 0

    @staticmethod
    def of(task: Task, settings: DebidSettings | SelfDeblurSettings) -> "Checkpoint | None":
        """The checkpoint that `settings` asks for, if any."""
        if settings.checkpoint is None:
            return None
        recipe = replace(settings, checkpoint=None), task.kernel_size, task.steps, task.seed
        # Released checkpoints are older than this setting, so its default leaves no mark.
        digest = hashlib.sha256(repr(recipe).replace(", coarse_to_fine=False", "").encode())
        for planes in (*task.blurry, *task.masks, task.kernel):
            if planes is not None:
                digest.update(repr(planes.shape).encode() + planes.numpy(force=True).tobytes())
        return Checkpoint(Path(settings.checkpoint), digest.hexdigest())

    def read(self) -> dict[str, Any]:
        """Whatever fit is saved. Only tensors and plain values are read, so it can run no code."""
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, LookupError, RuntimeError, ValueError, pickle.PickleError):
            raise InputError(f"{self.path} cannot be read as a checkpoint. {ADVICE}") from None
        return saved if isinstance(saved, dict) else {}

    def load(self) -> dict[str, Any]:
        """The saved state of this fit."""
        saved = self.read()
        if saved.get("identity") != self.identity:
            raise InputError(f"{self.path} belongs to another picture or other settings. {ADVICE}")
        return saved

    def saved_level(self) -> int:
        """The level that the file holds, or -1 if there is no file yet."""
        return self.load().get("level", 0) if self.path.exists() else -1

    def save(self, state: dict[str, Any]) -> None:
        """Replace the file in one move, so that it is never half written."""
        with atomic(self.path) as draft, draft.open("wb") as file:
            torch.save({**state, "identity": self.identity, "level": self.level}, file)


def check_memory(needed: float) -> None:
    """Refuse, before it starts, a fit whose peak memory in bytes would pass the limit."""
    if needed > MEMORY_LIMIT:
        raise InputError(
            f"This method would need about {needed / 1e9:.0f} GB of memory here, and its limit is "
            f"{MEMORY_LIMIT / 1e9:.0f} GB. Crop the picture, or use the default method."
        )


class Seeded(TorchFunctionMode):
    """In this block, modules are built in float32 on the CPU, with weights drawn from `seed`.

    PyTorch's own generator and default dtype belong to every thread, so they are not touched.
    """

    DRAWS = nn.init.kaiming_uniform_, nn.init.uniform_, torch.rand, torch.randperm
    FLOATS = torch.empty, torch.ones, torch.rand, torch.zeros

    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = dict(keywords or {})
        if function in self.DRAWS:
            keywords["generator"] = self.generator
        if function in self.FLOATS:
            keywords["dtype"] = keywords.get("dtype") or torch.float32
        return function(*arguments, **keywords)


@contextmanager
def repeatable() -> Iterator[None]:
    """In this block cuDNN keeps to the algorithms that give the same bytes every time."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def step_decay(factor: float, *milestones: float) -> Callable[[float], float]:
    """A schedule that multiplies the rate by `factor` at each of some fractions of the fit."""
    return lambda done: factor ** sum(done >= milestone for milestone in milestones)


@torch.enable_grad()
def fit(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss: Loss,
    *,
    steps: int,
    schedule: Callable[[float], float],
    seed: int = 0,
    report: Reporter = SILENT,
    checkpoint: Checkpoint | None = None,
) -> list[float]:
    """Train `model` in place, and return the loss at each step.

    Parameters
    ----------
    model
        Holds, as parameters and buffers, all that one step hands to the next. With `loss` drawing
        only from the generator that it is given, a resumed fit then ends on the same bytes.
    schedule
        From the fraction of `steps` done to a factor on the optimiser's rates.
    checkpoint
        Resumed if it exists; written at the start, now and then, and however the fit ends.
        If it holds a later level, which needs nothing more from this one, no step is taken.
    """
    if checkpoint is not None and checkpoint.saved_level() > checkpoint.level:
        return []
    rates = [group["lr"] for group in optimiser.param_groups]
    losses: list[float] = []
    parameters = list(model.parameters())
    device = parameters[0].device
    length = 1 if device.type == "cpu" else ROUND
    with _kept(checkpoint, model, optimiser, losses) as keep:
        clock = [time.monotonic()]
        unread: list[Tensor] = []
        for step in range(len(losses), steps):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * schedule(step / steps)
            optimiser.zero_grad()
            value, kernel = loss(step, _generator(seed, step, device))
            value.backward()
            optimiser.step()
            unread.append(value.detach())
            note = None
            if len(unread) == length or step == steps - 1:
                losses.extend(torch.stack(unread).tolist())
                unread.clear()
                if not math.isfinite(losses[-1] + nn.utils.get_total_norm(parameters).item()):
                    raise InputError(f"The fit diverged at step {step + 1}. Try another seed.")
                keep()
                clock.append(time.monotonic())
                note = _forecast(clock, length, steps - step - 1)
            report((step + 1) / steps, kernel, note)
    report(1.0)
    return losses


def _generator(seed: int, step: int, device: torch.device) -> torch.Generator:
    (state,) = np.random.SeedSequence([seed % 2**64, step]).generate_state(1)
    return torch.Generator(device).manual_seed(int(state))


def _forecast(clock: Sequence[float], length: int, remaining: int) -> str | None:
    """Once, after a long fit's first rounds of `length` steps: how long the rest will take."""
    if len(clock) != TIMED_ROUNDS + 1:
        return None
    seconds = (clock[-1] - clock[1]) / ((TIMED_ROUNDS - 1) * length) * remaining
    if seconds < LONG_FIT_SECONDS:
        return None
    span = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
    return f"The remaining {remaining:,} steps will take about {span} on this device."


@contextmanager
def _kept(
    checkpoint: Checkpoint | None,
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    losses: list[float],
) -> Iterator[Callable[[], None]]:
    """Resume from the checkpoint, and give a function to call after each whole round."""
    if checkpoint is None:
        yield lambda: None
        return
    if checkpoint.saved_level() == checkpoint.level:
        saved = checkpoint.load()
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        losses.extend(saved["losses"])
    state: dict[str, Any] = {}
    saved_at = -math.inf

    def keep() -> None:
        # A copy, since Ctrl-C can land in the middle of a step and leave the live state torn.
        nonlocal state, saved_at
        live = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
        state = copy.deepcopy(live) | {"losses": losses.copy()}
        if time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
            checkpoint.save(state)
            saved_at = time.monotonic()

    keep()
    try:
        yield keep
    finally:
        checkpoint.save(state)
