"""Blurs as plain named arrays, which is what their ``.npz`` file holds. Nothing is pickled.

``version`` is the format's, and ``blurs`` is JSON: for each blur its kind and what all kinds
share. The arrays of blur ``n`` are named ``n/NAME``.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from unblur.blur.channels import ByChannel
from unblur.blur.drift import Drift
from unblur.blur.model import Arrays, Blur, Trust
from unblur.blur.motion import Motion
from unblur.blur.parts import Parts
from unblur.blur.tone import ToneCurve
from unblur.blur.uniform import Uniform
from unblur.errors import InputError
from unblur.result import Status

VERSION = 1
KINDS: dict[str, type[Blur]] = {
    "uniform": Uniform,
    "by channel": ByChannel,
    "motion": Motion,
    "drift": Drift,
    "parts": Parts,
}


def pack(blurs: Sequence[Blur]) -> Arrays:
    """The arrays of a file that holds these blurs."""
    names = {kind: name for name, kind in KINDS.items()}
    entries = [
        {
            "kind": names[type(blur)],
            "curve": blur.curve and asdict(blur.curve),
            "trust": asdict(blur.trust),
            "frame": blur.frame,
        }
        for blur in blurs
    ]
    arrays = {"version": np.array(VERSION), "blurs": np.array(json.dumps(entries, default=int))}
    for at, blur in enumerate(blurs):
        arrays |= {f"{at}/{name}": array for name, array in blur.to_arrays().items()}
    return arrays


def unpack(arrays: Arrays) -> list[Blur]:
    """Undoes `pack`. Raises `InputError` with the cause."""
    try:
        if arrays["version"] > VERSION:
            raise InputError("a newer unblur saved it")
        entries = json.loads(str(arrays["blurs"]))
        if not entries:
            raise ValueError("no blur")
        return [_unpack_one(entry, f"{at}/", arrays) for at, entry in enumerate(entries)]
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError("it is damaged, or not a blur that unblur saved") from error


def _unpack_one(entry: dict[str, Any], prefix: str, arrays: Arrays) -> Blur:
    curve, trust, frame = entry["curve"], entry["trust"], entry["frame"]
    if curve is not None:
        curve = ToneCurve(float(curve["gamma"]), tuple(map(float, curve["table"])))
        if not (curve.gamma > 0 and np.isfinite([curve.gamma, *curve.table]).all()):
            raise ValueError("no tone curve")
    boxes = {name: tuple(map(int, trust[name])) for name in ("region", "window") if trust[name]}
    trust = Trust(**trust | boxes)
    if trust.status not in get_args(Status):
        raise ValueError("no verdict")
    own = {key.removeprefix(prefix): each for key, each in arrays.items() if key.startswith(prefix)}
    frame = frame and tuple(map(int, frame))
    return KINDS[entry["kind"]].from_arrays(own, curve=curve, trust=trust, frame=frame)
