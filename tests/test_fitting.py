import itertools
from dataclasses import replace

import pytest
import torch
from torch import nn

from unblur.errors import Cancelled, InputError
from unblur.papers import fitting
from unblur.papers.fitting import Checkpoint, Seeded, fit, step_decay
from unblur.papers.task import Task
from unblur.progress import Reporter
from unblur.settings import SelfDeblurSettings

TASK = Task((torch.ones(1, 8, 8),), (torch.ones(1, 8, 8),), kernel_size=3)


def train(steps=12, interrupt_at=None, scale=1.0, **options):
    """A tiny fit with buffers and random draws. Returns its losses and final state."""
    with Seeded(0):
        model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3))

    def loss(step, generator):
        output = model(torch.randn(8, 3, generator=generator))
        if step == interrupt_at:
            raise KeyboardInterrupt
        return scale * (output - 1).square().mean(), model[0].weight

    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    losses = fit(model, optimiser, loss, steps=steps, schedule=step_decay(0.5, 0.4), **options)
    return losses, {name: value.tolist() for name, value in model.state_dict().items()}


def checkpoint_at(path, task=TASK):
    return Checkpoint.of(task, SelfDeblurSettings(checkpoint=path))


def test_descends_even_under_no_grad_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    with torch.no_grad():
        losses, _ = train(40)
    assert losses[-1] < 0.05 * losses[0]
    assert torch.equal(torch.get_rng_state(), before)


def test_step_decay_cuts_at_each_milestone():
    assert list(map(step_decay(0.5, 0.4, 0.6), (0, 0.39, 0.4, 0.6))) == [1, 1, 0.5, 0.25]


def test_reports_the_end():
    seen = []
    train(report=Reporter(seen.append))
    assert seen[-1].fraction == 1


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(InputError, match="diverged at step 1"):
        train(scale=float("nan"))


@pytest.mark.parametrize(("pace", "expected"), [(1, []), (600, ["90 minutes"]), (4000, ["10.0 h"])])
def test_only_a_long_fit_says_how_long_it_will_take(monkeypatch, pace, expected):
    clock = itertools.count(step=pace)
    monkeypatch.setattr(fitting, "time", type("Clock", (), {"monotonic": clock.__next__}))
    seen = []
    train(report=Reporter(seen.append))
    notes = [progress.note for progress in seen if progress.note]
    assert all(span in note for span, note in zip(expected, notes, strict=True))


def test_resumes_to_the_same_bytes_after_ctrl_c_and_after_cancelling(tmp_path):
    def cancel(progress):
        if progress.fraction > 0.6:
            raise Cancelled

    checkpoint = checkpoint_at(tmp_path / "fit.pt")
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=checkpoint, interrupt_at=3)
    with pytest.raises(Cancelled):
        train(checkpoint=checkpoint, report=Reporter(cancel))
    assert len(checkpoint.load()["losses"]) == 8
    assert train(checkpoint=checkpoint) == train()
    assert train(checkpoint=checkpoint, interrupt_at=11) == train()
    assert [path.name for path in tmp_path.iterdir()] == ["fit.pt"]


@pytest.mark.parametrize(
    "change", [{"blurry": (torch.zeros(1, 8, 8),)}, {"kernel_size": 5}, {"seed": 1}, {"steps": 9}]
)
def test_refuses_the_checkpoint_of_another_fit(tmp_path, change):
    train(checkpoint=checkpoint_at(tmp_path / "fit.pt"))
    with pytest.raises(InputError, match="another picture or other settings"):
        train(checkpoint=checkpoint_at(tmp_path / "fit.pt", replace(TASK, **change)))


@pytest.mark.parametrize("content", [b"", b"\xff\xd8\xff\xe0 a photo", b"hello", b"PK\x03\x04 cut"])
def test_never_overwrites_a_file_that_is_no_checkpoint(tmp_path, content):
    path = tmp_path / "precious"
    path.write_bytes(content)
    with pytest.raises(InputError, match="cannot be read as a checkpoint"):
        train(checkpoint=checkpoint_at(path))
    assert path.read_bytes() == content


def test_an_unwritable_checkpoint_fails_before_the_first_step(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        train(checkpoint=checkpoint_at(tmp_path / "file" / "fit.pt"), interrupt_at=0)
