"""Every feature on a simulated GPU: no tensor on the wrong device, and no waiting in a loop."""

import io
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from accelerator import CPU, GPU, DeviceError, simulated_gpu
from counts_support import beads, cone, seeing, stars
from PIL import Image
from scenes import blurred, hook, leaves
from scipy import ndimage

import unblur
from unblur import files
from unblur.blur.drift import Drift
from unblur.blur.simulate import defocus_kernel, motion_kernel
from unblur.blur.tone import DISPLAY, Tone
from unblur.estimate import flow, motion, outline, path, retrieval
from unblur.estimate.echoes import Echoes
from unblur.estimate.edges import Recipe, fit_to_edges
from unblur.estimate.level import Level
from unblur.estimate.likelihood import polish
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene
from unblur.progress import SILENT
from unblur.replay import replayed
from unblur.restore import cautious
from unblur.restore.data import Data
from unblur.restore.layers import separate
from unblur.restore.patches import sparse_patches
from unblur.restore.variation import ROUND, least_variation

GROUND, (ROWS, COLUMNS) = leaves((256, 256)), np.indices((256, 256))
SHARP = GROUND[:96, :112]
SHAKEN = blurred(SHARP, hook())
TINY = SHAKEN[:32, :40]
GAPPY = np.where(TINY > 0.7, np.nan, TINY)
COLOUR = blurred(leaves((48, 56), 3), hook(), gamma=2.2).clip(0, 0.8) / 0.8
STARS, BEADS = stars(seeing()).counts, beads(cone()).counts
PAPER = unblur.DebidPaperSettings(width=4, final_steps=2)


@pytest.fixture
def gpu():
    with simulated_gpu() as gpu:
        yield gpu


MISTAKES = {
    "a factory without a device": lambda x: x + torch.ones(4),
    "from NumPy": lambda x: x[1:] * torch.from_numpy(np.ones(3)),
    "a number among tensors": lambda x: torch.stack([x.sum(), torch.tensor(0.0)]),
    "a sum on the host": lambda x: torch.zeros(()).add_(x.sum()),
    "an index for the host": lambda x: torch.ones(4)[x.argsort()],
    "values from the host": lambda x: x.__setitem__(x.argsort(), torch.ones(4)),
    "a module left behind": lambda x: torch.nn.Linear(4, 1)(x),
    "numpy": lambda x: x.numpy(),
    "asarray": np.asarray,
    "the host's generator": lambda x: x.normal_(generator=torch.Generator()),
    "the GPU's generator": lambda x: torch.rand(4, generator=torch.Generator(x.device)),
}
READS = {
    "item": lambda x: x[0].item(),
    "bool": lambda x: 1 if x.any() else 0,
    "tolist": lambda x: x.tolist(),
    "cpu": lambda x: x.cpu(),
    "numpy": lambda x: x.numpy(force=True),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0],
    "unique": lambda x: x.unique(),
    "index": lambda x: x[x.argmax()],
    "slice": lambda x: x[: x.argmax()],
    "alpha": lambda x: x.add(x, alpha=x.sum()),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_the_simulator_refuses_what_cuda_does(gpu, mistake):
    with pytest.raises(DeviceError):
        mistake(torch.ones(4, device=GPU))


@pytest.mark.parametrize("inference", [False, True])
@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_the_simulator_names_the_function_that_reads(gpu, read, inference):
    with torch.inference_mode(inference):
        read(torch.ones(4, device=GPU))
    assert gpu.reads == {f"{__name__}.<lambda>": 1}


def test_the_simulator_allows_what_cuda_does(gpu):
    x = torch.ones(4).to(GPU) * torch.tensor(2.0)
    x[x > 1] = 3
    picked = (x / x.sum())[torch.tensor([0, 2])]
    assert (gpu.reads.total(), gpu.uploads.total()) == (0, 2)
    assert (picked.device, picked.cpu().device, picked.tolist()) == (GPU, CPU, [0.25, 0.25])


@pytest.mark.parametrize("copy", [lambda x: x * float(x[0]), lambda x: x * x.new_tensor([2])])
def test_the_simulator_refuses_a_copy_in_a_graph(gpu, copy):
    function, x = replayed(copy), torch.ones(4, device=GPU)
    function(x)  # the first call is not captured
    with pytest.raises(DeviceError, match="captured"):
        function(x)


def on_both(picture, **options):
    """The GPU's result, once it has been held against the processor's."""
    expected = unblur.deblur(picture, device="cpu", **options)
    with simulated_gpu() as gpu:
        result = unblur.deblur(picture, **options)
    assert gpu.uploads
    assert_same(result, expected)
    return result


def assert_same(result, expected):
    assert (result.status, result.message) == (expected.status, expected.message)
    np.testing.assert_allclose(result.kernel, expected.kernel, atol=1e-3)
    np.testing.assert_allclose(result.image, expected.image, atol=np.nanmax(result.image) / 200)


def assert_repeated(picture, result, file):
    files.write_blurs(file, [result.blur])
    with simulated_gpu():
        assert_same(unblur.deblur(picture, kernel=files.read_blurs(file)[0]), result)


def photo():
    """A JPEG of a scene with lamps, from a camera that shook and rolled."""
    quarter = leaves((164, 180), 3) ** 2.2
    scene = np.hstack([quarter, quarter[::-1]])
    scene = np.vstack([scene, scene[:, ::-1, ::-1]])
    scene[40::120, 50::130] = 60
    light, middle = np.zeros_like(scene), np.array([164, 180])
    for t in np.linspace(-1, 1, 13):
        turn = np.array([[1, -0.02 * t], [0.02 * t, 1]])
        shift = middle - turn @ middle + (3 * t * t - 1, 4 * t)
        for total, plane in zip(light.T, scene.T, strict=True):
            total += ndimage.affine_transform(plane.T, turn, shift, order=1, mode="nearest").T / 13
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * light.clip(0, 1) ** (1 / 2.2))).save(file, "JPEG", quality=88)
    return np.array(Image.open(file))


def test_a_shaken_photo_and_its_saved_blur(tmp_path):
    result = on_both(picture := photo())
    assert result.motion
    assert_repeated(picture, result, tmp_path / "blur.npz")


def test_a_sharp_picture():
    assert on_both(SHARP).status == "sharp"


def trained(method, picture=TINY, **options):
    return picture, {"method": method, "kernel_size": 7, "steps": 2, **options}


OPTICS = "widefield:na=1.4,index=1.515,nm=520/610,xy=100,z=300"
DRIFT = Drift(unblur.Uniform.of(hook()), np.float32([[[0, 0], [2, 3]]]), 0, frame=SHAKEN.shape)
CASES = {
    "defocused": (blurred(SHARP, defocus_kernel(7)), {"gamma": 2.2}),
    "shaken": (SHAKEN, {"kernel_size": 21}),
    "fast": (blurred(SHARP, motion_kernel(9, 30)), {"method": "fast"}),
    "region": (SHAKEN, {"method": "fast", "region": (8, 8, 96, 80)}),
    "disc": (COLOUR, {"kernel": "disc:5", "gamma": "srgb"}),
    "line, with gaps": (GAPPY, {"kernel": "line:7@30"}),
    "drift": (SHAKEN, {"kernel": DRIFT}),
    "turned": (ndimage.rotate(SHAKEN - 0.5, 10, order=1), {"kernel": hook()}),
    "masked": (
        SHAKEN,
        {"kernel": hook(), "only": np.hypot(ROWS - 48, COLUMNS - 56)[:96, :112] < 40},
    ),
    "debid": (COLOUR, {"method": "debid", "kernel": hook(), "steps": 2}),
    "debid-paper": trained("debid-paper", settings=PAPER),
    "coarse to fine": trained(
        "debid-paper",
        SHAKEN[:64, :64],
        kernel_size=15,
        steps=8,
        settings=replace(PAPER, coarse_to_fine=True),
    ),
    "selfdeblur": trained("selfdeblur"),
    "deep-url": trained("deep-url", SHAKEN[:64, :64], kernel_size=15, steps=12),
    "richardson-lucy": trained("richardson-lucy", GAPPY),
    "stars": (STARS, {"kernel": "stars", "steps": 6}),
    "clipped stars": (STARS.clip(0, 9000), {"kernel": seeing(), "noise": 20, "background": 300}),
    "beads": (BEADS, {"kernel": "stars", "channel_axis": None, "steps": 6}),
    "optics": (
        np.stack([BEADS, BEADS]),
        {"kernel": OPTICS, "channel_axis": 0, "alpha": False, "steps": 2},
    ),
}


@pytest.mark.parametrize(("picture", "options"), CASES.values(), ids=CASES)
def test_the_gpu_restores_as_the_processor_does(picture, options):
    assert on_both(picture, **options).status == "deblurred"


def test_pictures_share_a_kernel():
    expected = unblur.deblur_together([SHAKEN, COLOUR], "fast", device="cpu")
    with simulated_gpu():
        results = unblur.deblur_together([SHAKEN, COLOUR], "fast")
    assert results[0].status == "deblurred"
    for pair in zip(results, expected, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("device", [CPU, GPU], ids=["cpu", "gpu"])
def test_a_tensor_comes_back_on_its_own_device(gpu, device):
    assert unblur.deblur(torch.tensor(TINY, device=device), kernel="disc:3").image.device == device


def test_a_fit_resumes_from_its_checkpoint(gpu, tmp_path):
    picture, options = trained("debid-paper", settings=replace(PAPER, checkpoint=tmp_path / "fit"))
    assert_same(unblur.deblur(picture, **options), unblur.deblur(picture, **options))


def subject(kernel):
    cover = np.hypot(ROWS - 128, COLUMNS - 128) < 80
    return blurred(GROUND.T * cover, kernel) + (1 - blurred(1.0 * cover, kernel, 0)) * GROUND


def bands(*kernels):
    return np.choose(COLUMNS * len(kernels) // 256, [blurred(GROUND, each) for each in kernels])


PARTS = {
    "a subject": (subject(motion_kernel(15, 30)), (38, 38, 180, 180)),
    "depths": (bands(np.ones((1, 1)), defocus_kernel(6), defocus_kernel(11)), ROWS < 128),
    "a flow, unasked": (bands(motion_kernel(13, 10), motion_kernel(17, 70)), None),
}


@pytest.mark.parametrize(("picture", "only"), PARTS.values(), ids=PARTS)
def test_parts_and_their_saved_blur(picture, only, tmp_path):
    result = on_both(picture, method="fast", gamma=1, only=only)
    assert any(part.restored for part in result.parts)
    assert_repeated(picture, result, tmp_path / "blur.npz")


def observed(picture=SHAKEN):
    values = torch.tensor(picture[None], dtype=torch.float32, device=GPU)
    return Observation.of(values, values.isfinite())


def scene(picture=SHAKEN):
    return Scene.of(observed(picture))


def kernel():
    return torch.tensor(np.pad(hook(), ((1, 1), (2, 2))), dtype=torch.float32, device=GPU)


def edge_steps(steps, patch):
    fit_to_edges(Level(scene(), 15, even=True), kernel()[None], [Recipe()], [1] * steps, SILENT)


def likelihood_steps(steps, patch):
    polish(Level(scene(), 15), kernel(), 0.002, steps)


def retrieval_steps(steps, patch):
    patch(retrieval, "STEPS", 15 * steps)
    retrieval.retrieve_phase(scene(), 21)


def path_steps(steps, patch):
    patch(path, "STEPS", steps)
    paths = path.PathSearch(scene(subject(hook())), 1, 15)
    paths.evolve()
    paths.finish()


def motion_steps(steps, patch):
    patch(motion, "ALTERNATIONS", steps)
    patch(motion, "POLISH_STEPS", steps)
    motion.polish_motion(scene(), motion.find_motion(scene(), 15, SILENT), SILENT)


def flow_lines(count, patch):
    patch(flow, "PER_FRAME", count)
    flow.find_flow(Echoes.of(scene(GROUND), 8))


def restorer_steps(steps, patch):
    data = Data.of(scene(), kernel())
    first, _ = least_variation(data, 1e-4, 0.01, steps)
    sparse_patches(data, first, first.new_ones(1, 1), Tone(DISPLAY), 1e-4, 0.01, steps, 4)


def layer_steps(steps, patch):
    separate(observed(), kernel(), scene().luma, 0.002, steps)


def outline_steps(steps, patch):
    patch(outline, "CUT_STEPS", steps)
    luma = scene().luma
    outline.cut(luma - 0.5, luma)


def patchwork_steps(steps, patch):
    patch(cautious, "STEPS", steps)
    picture, only = PARTS["depths"]
    unblur.deblur(picture, "fast", gamma=1, only=only)


def steps_of(picture, options, times=1):
    return lambda steps, patch: unblur.deblur(picture, **options | {"steps": times * steps})


SOLVERS = {
    "edges": edge_steps,
    "likelihood": likelihood_steps,
    "retrieval": retrieval_steps,
    "path": path_steps,
    "motion": motion_steps,
    "flow": flow_lines,
    "restorer": restorer_steps,
    "layers": layer_steps,
    "outline": outline_steps,
    "patchwork": patchwork_steps,
    "sources": steps_of(*CASES["clipped stars"], times=5),
    "debid": steps_of(TINY, CASES["debid"][1]),
    "debid-paper": steps_of(*CASES["debid-paper"]),
    **{name: steps_of(*trained(name)) for name in ("selfdeblur", "deep-url", "richardson-lucy")},
}


@pytest.mark.parametrize("run", SOLVERS.values(), ids=SOLVERS)
def test_no_solver_waits_for_the_gpu_in_every_step(run, monkeypatch):
    """The fits read their losses once in a round, which is longer than these."""

    def waits(steps):
        with simulated_gpu() as gpu:
            run(steps, monkeypatch.setattr)
        return gpu.reads + gpu.uploads

    few = waits(2)  # first, so that it is the one to fill the caches
    assert few
    assert waits(4) - few == Counter()


def test_convergence_is_read_once_in_a_round(gpu):
    data = Data.of(scene(), kernel())
    gpu.reads.clear()
    _, taken = least_variation(data, 1e-4, 0.01, 12, settled=1e-9)
    assert 0 < gpu.reads.total() <= taken // ROUND < taken
