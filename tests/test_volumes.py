"""Volumes in the library: the solver's parts, beads, blocks and the PSF from the optics."""

from math import prod

import numpy as np
import pytest
import torch
from counts_support import SKY, beads, cone, counted, shares
from scipy import ndimage, signal, special

import unblur
from unblur.blur.optics import Widefield
from unblur.blur.volume import BLOCK_VOXELS
from unblur.blur.wrapped import WrappedConvolution
from unblur.restore.pyramid import Pyramid

PSF = cone()
BEADS = beads(PSF)
RANDOM = np.random.default_rng(0)


def assert_gathered(image, sky_error=3):
    np.testing.assert_allclose(shares(image, BEADS, 1), 1, atol=0.1)
    assert abs(np.median(image) - SKY) < sky_error


@pytest.mark.parametrize("shape", [(13, 20), (7, 12, 15)])
def test_the_wrapped_convolution_is_the_direct_one_and_has_its_adjoint(shape, monkeypatch):
    monkeypatch.setattr("unblur.blur.wrapped.SLAB_VOXELS", 700)
    kernel, inside = RANDOM.random((9, 5, 7)[-len(shape) :]), RANDOM.random(shape)
    blur = WrappedConvolution(torch.tensor(kernel), shape)
    direct = signal.convolve(inside, kernel, "same")
    np.testing.assert_allclose(blur(blur.embed(torch.tensor(inside))), direct)
    sharp, blurry = torch.tensor(RANDOM.random(blur.grid)), torch.tensor(inside)
    assert (blur(sharp) * blurry).sum() == pytest.approx((blur.adjoint(blurry) * sharp).sum())


def test_the_pyramid_has_its_adjoint():
    pyramid, light = Pyramid((6, 11, 18), 4), torch.tensor(RANDOM.random((6, 11, 18)))
    back = pyramid.scale(pyramid.adjoint(light), [8**level for level in range(4)])
    heights = torch.tensor(RANDOM.random(len(back)))
    assert (pyramid(heights) * light).sum() == pytest.approx(heights @ back)


def test_beads_are_gathered_into_their_cores():
    result = unblur.deblur(BEADS.counts, kernel=PSF)
    assert result.kernel.shape == PSF.shape
    assert_gathered(result.image)


def test_light_from_beyond_the_last_plane_is_not_pulled_in():
    light = np.full((24, 32, 32), float(SKY))
    light[10, 16, 16] = light[18, 10, 20] = 4e5
    image = unblur.deblur(counted(light, PSF)[:16], kernel=PSF).image - SKY
    assert image[9:12, 15:18, 15:18].sum() == pytest.approx(4e5, rel=0.1)
    assert image[12:].sum() < 0.05 * 4e5


def test_a_psf_whose_core_lies_between_voxels_moves_nothing():
    z, down, across = np.indices((10, 16, 16)) - np.reshape([4.5, 7.5, 7.5], (3, 1, 1, 1))
    kernel = unblur.deblur(
        BEADS.counts, kernel=np.exp(-(z**2 + down**2 + across**2) / 4), steps=1
    ).kernel
    np.testing.assert_allclose(ndimage.center_of_mass(kernel), (5, 8, 8), atol=0.03)


def test_beads_give_their_psf_asked_or_not():
    result = unblur.deblur(BEADS.counts, channel_axis=None)
    assert "6 beads" in result.message
    assert_gathered(result.image, SKY**0.5 / 2)  # the beads' cones overlap
    assert np.array_equal(
        unblur.deblur(BEADS.counts, kernel="stars", steps=1).kernel, result.kernel
    )


def test_each_channel_of_a_tensor_has_its_own_psf():
    psfs = [PSF, cone(9, 19, 1.6)]
    stack = torch.tensor(np.stack([beads(psf).counts for psf in psfs]))
    image = unblur.deblur(stack, kernel=unblur.ByChannel.from_psfs(psfs)).image
    assert image.shape == stack.shape
    for channel in image:
        assert_gathered(channel.numpy())
    with pytest.raises(unblur.InputError, match="2 PSFs, for 1 channel"):
        unblur.deblur(stack[0], kernel=unblur.ByChannel.from_psfs(psfs))


def test_blocks_give_what_the_whole_gives(monkeypatch):
    monkeypatch.setattr("unblur.blur.volume.BLOCK_VOXELS", 50_000)
    monkeypatch.setattr("unblur.blur.volume.LEAST_BLOCK_SIDE", 28)
    assert len(unblur.Uniform.of(PSF).tiles(BEADS.counts.shape)) > 1
    assert_gathered(unblur.deblur(BEADS.counts, kernel=PSF).image)


@pytest.mark.parametrize("shape", [(64, 1024, 1024), (64, 2048, 2048), (900, 700, 700)])
def test_blocks_are_bounded(shape):
    for tile in unblur.Uniform.of(np.full((65, 97, 97), 1 / 611585)).tiles(shape):
        assert prod(np.add(tile.shape, (32, 48, 48))) < 1.03 * BLOCK_VOXELS


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_an_empty_volume_stays_as_it_is(value):
    volume = np.full((2, 9, 9), value, np.float32)
    np.testing.assert_allclose(unblur.deblur(volume, kernel=PSF).image, volume, atol=1e-3)


def test_a_published_method_refuses_a_volume():
    with pytest.raises(unblur.InputError, match="2-D"):
        unblur.deblur(BEADS.counts, kernel=PSF, method="richardson-lucy")


def test_a_small_aperture_gives_the_airy_pattern():
    radii, depths = torch.linspace(1, 12000, 200).double(), torch.linspace(0, 2e5, 50).double()
    optics = Widefield(0.1, 1.0, 500)
    across, along = optics.intensity(radii, depths[:1])[0], optics.intensity(0 * radii[:1], depths)
    phase = 2 * np.pi * 0.1 / 500 * radii.numpy()
    np.testing.assert_allclose(across / across[0], (2 * special.j1(phase) / phase) ** 2, atol=0.003)
    np.testing.assert_allclose(along[:, 0] / along[0], np.sinc(depths / 1e5) ** 2, atol=0.004)


def test_a_large_aperture_agrees_with_the_transform_of_its_pupil():
    """The three components of the field of two polarisations, each by a matrix Fourier sum."""
    sines = (np.arange(300) - 149.5) / 150 * 1.4 / 1.515
    x, y = np.meshgrid(sines, sines)
    inside = x**2 + y**2 < (1.4 / 1.515) ** 2
    z = np.sqrt(np.where(inside, 1 - x**2 - y**2, 1))
    fields = [1 - x**2 / (1 + z), 1 - y**2 / (1 + z), x * y / (1 + z), x * y / (1 + z), x, y]
    wavenumber = 2 * np.pi * 1.515 / 520
    waves = np.exp(1j * wavenumber * np.outer((np.arange(105) - 52) * 90 / 5, sines))
    planes = []
    for depth in np.arange(-2, 3) * 250:
        pupil = inside * np.exp(1j * wavenumber * depth * z) / np.sqrt(z)
        fine = sum(np.abs(waves @ (pupil * field) @ waves.T) ** 2 for field in fields)
        planes.append(fine.reshape(21, 5, 21, 5).sum((1, 3)))
    kernel = Widefield(1.4, 1.515, 520).kernel((5, 21, 21), (250, 90, 90)).numpy()
    assert np.abs(kernel - planes / np.sum(planes)).sum() < 0.01


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("widefield", "not a microscope"),
        ("widefield:na=1.4,index=1.5,nm=520,colour=red", "not a microscope"),
        ("widefield:na=1.4,index=1.33,nm=520", "na must"),
        ("widefield:na=1.4,index=1.5,nm=0.52", "nanometres"),
        ("widefield:na=1.4,index=1.5,nm=520,xy=100", "voxel size"),
        ("widefield:na=1.4,index=1.5,nm=520,xy=0.1,z=0.3", "does not fit"),
    ],
)
def test_wrong_optics_are_refused_with_the_cause(text, cause):
    with pytest.raises(unblur.InputError, match=cause):
        unblur.deblur(BEADS.counts, kernel=text)
