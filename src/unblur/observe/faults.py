"""Pixels that are not picture: empty margins, and spikes that no lens could have drawn."""

import math

import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import pad

from unblur.observe.margins import empty_margins

# A picture's own sharpness is this quantile of its curvature, read at about this many places.
DETAIL_QUANTILE, DETAIL_PLACES = 0.99, 4096
# A spike is this many times higher than that curvature.
OVER_DETAIL = 4.0
# Where over this share of the pixels are as sharp as spikes, they are the picture's own detail.
MOST_SUSPECTS = 0.1
# But this many are always looked at, so that a small picture may have hundreds of faults too.
FEW_SUSPECTS = 10_000
# The product of two opposite neighbours over the square of the pixel between them. A Gaussian of
# full width w at half maximum has 2 ** (-8 / w**2) everywhere, which is 0.085 for 1.5 px.
MOST_SPILL = 0.016
# Shares of a spike's height: what is back on the ground; what belongs to the same cluster, up to
# its inverse; and the faintest skirt that gives a clipped star away.
GROUND, CLUSTER, SKIRT = 0.15, 0.4, 0.01
# How far two opposite neighbours stand over the next two, against how far a pixel stands over
# them. It is 0.4 or more at the top of a star.
MOST_SHOULDER = 0.17
# In standard deviations of the ground: what stands out of it, and the least height of a cluster.
STANDS_OUT, CLUSTER_HEIGHT = 5.0, 40.0
# The mean of the pixels beside a cluster, as a share of its height. A star's is 0.085 or more.
MOST_RIM = 0.03
# Clipping hides a star's skirts, so there a spike must cover this share of the picture's range.
OVER_CLIPPED = 0.5
# A fault is sharp in this share of its pixels. A light streak is so only at its tips and bends.
THROUGHOUT = 0.9
# Pixels each way. The first follows a curved ground, and the second sees round a 3x3 cluster.
REACHES = 2, 3
# Memory: pixels screened at once, and suspects examined at once.
BAND, BATCH = 2**19, 2**14


def faulty_pixels(values: Tensor, observed: Tensor) -> Tensor:
    """Hot and dead pixels, cosmic-ray tracks, black bars and the empty edges of a stack.

    Parameters
    ----------
    values
        (channels, H, W) or (channels, D, H, W), in any units.
    observed
        Bool, of the spatial shape: False where a pixel is already known to be missing.

    Returns
    -------
    Bool, of the spatial shape: True where an observed pixel is faulty in any channel.
    """
    seen = observed.reshape(-1, *observed.shape[-2:])
    channels = values.reshape(len(values), *seen.shape)
    faulty = torch.zeros_like(seen)
    for depth, plane in enumerate(faulty):
        plane |= empty_margins(channels[:, depth], seen[depth])
    picture = seen & ~faulty
    for planes in channels:
        faulty[_spikes(planes, picture).unbind(1)] = True
    return faulty.logical_and_(seen).reshape(observed.shape)


def _spikes(planes: Tensor, seen: Tensor) -> Tensor:
    """(n, 3): the places of the spikes, up or down, in one channel's (D, H, W) planes.

    As in van Dokkum's L.A.Cosmic (PASP 113, 2001), a fault is known by edges that are sharper
    than the optics allow, and takes in the neighbours that stand out with it.
    """
    order = torch.arange(min(DETAIL_PLACES, planes.numel()), device=planes.device)
    # Steps of the golden ratio spread evenly, and fall in with no pattern of rows or columns.
    stride = round(planes.numel() * (5**0.5 - 1) / 2)
    while math.gcd(stride, planes.numel()) > 1:
        stride += 1
    # Not `torch.unravel_index`, whose first call imports SymPy.
    flat, (_, height, width) = order * stride % planes.numel(), planes.shape
    sample = torch.stack([flat // (height * width), flat // width % height, flat % width], 1)
    patches = _patches(planes, seen, sample, 2)
    known = patches[patches.isfinite()]
    if len(known) == 0:
        return sample[:0]
    darkest, brightest = known.aminmax()
    least = OVER_DETAIL * _detail(patches)
    spikes, joined = [sample[:0]], [sample[:0]]
    for places in _suspects(planes, seen, least).split(BATCH):
        for reach in REACHES:
            masks = _spike_pixels(_patches(planes, seen, places, reach), least, darkest, brightest)
            for found, mask in zip((spikes, joined), masks, strict=True):
                which, *offsets = mask.nonzero().unbind(1)
                found.append(
                    places[which] + pad(torch.stack(offsets, 1) - mask.shape[1] // 2, (1, 0))
                )
    return _whole_objects(torch.cat(spikes), torch.cat(joined))


def _whole_objects(spikes: Tensor, others: Tensor) -> Tensor:
    """The (n, 3) `spikes`, less those that are a part of something larger with `others`."""
    if len(spikes) == 0:
        return spikes
    places, which = torch.cat([spikes, others]).cpu().unique(dim=0, return_inverse=True)
    sharp = torch.zeros_like(places[:, 0]).index_fill_(0, which[: len(spikes)], 1)
    # Planes are set two apart, so that only neighbours within one plane touch.
    tree = KDTree(places.numpy() * (2, 1, 1))
    pairs = tree.query_pairs(1, p=math.inf, output_type="ndarray")
    links = coo_array(([True] * len(pairs), pairs.T), shape=(len(places),) * 2)
    objects = torch.from_numpy(connected_components(links, directed=False)[1])
    shares = objects.bincount(sharp) / objects.bincount()
    return places[(sharp == 1) & (shares[objects] >= THROUGHOUT)].to(spikes.device)


def _patches(planes: Tensor, seen: Tensor, places: Tensor, reach: int) -> Tensor:
    """(n, side, side): the pixels round each place, with NaN where there are none."""
    depth, row, column = places.T[..., None, None]
    steps = torch.arange(-reach, reach + 1, device=planes.device)
    rows, columns = row + steps[:, None], column + steps
    index = depth, rows.clamp(0, planes.shape[1] - 1), columns.clamp(0, planes.shape[2] - 1)
    return planes[index].where(seen[index] & (index[1] == rows) & (index[2] == columns), math.nan)


def _detail(patches: Tensor) -> Tensor:
    """A high quantile of the second differences in 5x5 patches, with their spikes taken out."""
    rows = patches.permute(1, 2, 0).contiguous()
    columns = (each.transpose(0, 1) for each in _ranked(rows))
    (_, _, low), (_, middle, _), (high, _, _) = map(_ranked, columns)
    calm = _ranked(torch.stack([low, middle, high]))[1][0]  # the median of each 3x3
    down, across = (line.diff(n=2, dim=0).abs() for line in (calm[:, 1], calm[1]))
    return torch.maximum(down, across).nanquantile(DETAIL_QUANTILE)


def _ranked(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The least, middle and most of each three that follow along the first axis, without NaN."""
    low, high, last = values[:-2].fmin(values[1:-1]), values[:-2].fmax(values[1:-1]), values[2:]
    return low.fmin(last), high.fmin(last).fmax(low), high.fmax(last)


def _suspects(planes: Tensor, seen: Tensor, least: Tensor) -> Tensor:
    """(n, 3): the places whose second difference, down or across, is over `least`."""
    height, width = planes.shape[1:]
    found, count, rows = [], 0, max(BAND // width, 1)
    for depth, plane in enumerate(planes):
        for top in range(0, height, rows):
            margins = 1, 1, int(top == 0), int(top + rows >= height)
            band = pad(plane[None, max(top - 1, 0) : top + rows + 1], margins, "replicate")[0]
            middle = band[1:-1, 1:-1]
            down = (band[:-2, 1:-1] + band[2:, 1:-1]).sub_(middle, alpha=2).abs_()
            across = (band[1:-1, :-2] + band[1:-1, 2:]).sub_(middle, alpha=2).abs_()
            sharp = (torch.fmax(down, across) > least) & seen[depth, top : top + rows]
            places = pad(sharp.nonzero(), (1, 0), value=depth)
            places[:, 1] += top
            found.append(places)
            count += len(places)
            if count > max(MOST_SUSPECTS * planes.numel(), FEW_SUSPECTS):
                return places[:0]
    return torch.cat(found)


def _spike_pixels(
    patches: Tensor, least: Tensor, darkest: Tensor, brightest: Tensor
) -> tuple[Tensor, Tensor]:
    """The pixels of a spike at each patch's middle, (n, 3, 3), and all that stand out with it."""
    reach = patches.shape[1] // 2
    steps = torch.arange(-reach, reach + 1, device=patches.device)
    slope = _median(patches.diff(dim=1)) * steps[:, None] + _median(patches.diff(dim=2)) * steps
    ground = _median(patches - slope)
    relief = patches - slope - ground
    height = relief[:, reach, reach, None, None]
    relief = relief / height
    roughness = 1.4826 * _median(relief.abs()).flatten()
    clipped = (ground <= darkest) | (ground >= brightest)
    high = height.abs() > torch.where(clipped, OVER_CLIPPED * (brightest - darkest), 0).fmax(least)

    thin = bounded = torch.zeros_like(high.flatten())
    for line, stored in (
        (relief[:, reach], patches[:, reach]),
        (relief.mT[:, reach], patches.mT[:, reach]),
    ):
        ends = ~(line[:, [0, -1]].abs() > GROUND).any(1)
        sides = line[:, [reach - 1, reach + 1]].abs()
        flat_top = (stored[:, [reach - 1, reach + 1]] == stored[:, reach, None]).any(1)
        narrow = (sides + roughness[:, None]).prod(1) < MOST_SPILL
        thin = thin | (ends & narrow & (sides.amax(1) <= 1) & ~flat_top)
        bounded = bounded | ends
    floor = (STANDS_OUT * roughness).clamp_min(SKIRT)[:, None, None]
    cluster = bounded & (CLUSTER_HEIGHT * roughness < 1) & _has_no_skirt(relief, floor)
    middle = slice(reach - 1, reach + 2)
    pixels = (thin | cluster)[:, None, None] & (relief[:, middle, middle] > floor)
    pixels[:, 1, 1] |= _is_alone(patches, least)
    pixels &= high
    return pixels, pixels[:, 1:2, 1:2] & (relief > floor.clamp_min(GROUND))


def _is_alone(patches: Tensor, least: Tensor) -> Tensor:
    """(n,): whether the middle pixel stands over or under all its neighbours, and lifts none.

    This needs no plane for a ground, so it holds on a blurred edge too.
    """
    reach = patches.shape[1] // 2
    relief = patches - patches[:, reach, reach, None, None]
    around = relief[:, reach - 1 : reach + 2, reach - 1 : reach + 2].flatten(1)
    clear = torch.maximum((around > least / 2).sum(1), (around < -least / 2).sum(1)) == 8
    lines = torch.stack([relief[:, reach], relief.mT[:, reach]], 1)
    near, far = (lines[..., reach - step] + lines[..., reach + step] for step in (1, 2))
    return clear & ((near - far).abs() < MOST_SHOULDER * near.abs()).all(1)


def _has_no_skirt(relief: Tensor, floor: Tensor) -> Tensor:
    """(n,): whether each patch holds only ground and pixels about as high as its middle one."""
    members = (relief > CLUSTER) & (relief < 1 / CLUSTER)
    wide = pad(members, (1, 1, 1, 1))
    beside = wide[:, :-2, 1:-1] | wide[:, 2:, 1:-1] | wide[:, 1:-1, :-2] | wide[:, 1:-1, 2:]
    rim = relief.where(beside & ~members, math.nan).nanmean((1, 2))
    return (rim.abs() < MOST_RIM) & ~((relief.abs() > floor) & ~members).flatten(1).any(1)


def _median(patches: Tensor) -> Tensor:
    """(n, 1, 1), of the values that are there."""
    return patches.flatten(1).nanmedian(1).values[:, None, None]
