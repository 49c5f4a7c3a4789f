"""Resizing to a regular grid."""

import math

import numpy as np
import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, Tensor, TensorDice

_MODES = ("DEFAULT", "STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "OFFSET_CORNERS", "UNALIGN_CORNERS")


def _image(d: TensorDice) -> Tensor:
    return d.tensor(*d.ints(d.randint(1, 3), 1, 2), *d.ints(2, 1, 7))


def _interpolate(x: Tensor, sizes: list[int], mode: str, aligns: bool | None = None) -> Tensor:
    kept = x.shape[: x.ndim - len(sizes)]
    if mode == "linear":
        mode = ("linear", "bilinear", "trilinear")[len(sizes) - 1]
    planes = x.reshape(1, -1, *x.shape[len(kept) :])
    y = functional.interpolate(planes, sizes, mode=mode, align_corners=aligns)
    return y.reshape(*kept, *sizes)


def _points(mode: str, old: int, new: int) -> Tensor:
    """The grid that Apple documents, in pixels."""
    steps = torch.arange(new).double()
    if mode == "DEFAULT":
        return steps * old / new
    if mode == "OFFSET_CORNERS":
        return (steps + 0.5) * max(old - 1, 1) / new
    if mode == "UNALIGN_CORNERS":
        return (steps + 0.5) * old / new - 0.5
    if mode == "ALIGN_CORNERS" and new == 1:
        return steps + (old - 1) / 2
    return torch.linspace(0, old - 1, new, dtype=torch.float64)


def _sample(x: Tensor, sizes: list[int], mode: str, method: str) -> Tensor:
    """grid_sample along one axis after another, for the grids that `interpolate` lacks."""
    for axis, new in enumerate(sizes, x.ndim - len(sizes)):
        rows, old = x.movedim(axis, -1), x.shape[axis]
        across = (2 * _points(mode, old, new) + 1) / old - 1
        grid = torch.stack([across, torch.zeros_like(across)], -1)[None, None]
        y = functional.grid_sample(rows.reshape(1, -1, 1, old), grid, method, "border", False)
        x = y.reshape(*rows.shape[:-1], new).movedim(-1, axis)
    return x


def _linear(x: Tensor, sizes: list[int], mode: str) -> Tensor:
    if mode in ("STRICT_ALIGN_CORNERS", "UNALIGN_CORNERS"):
        return _interpolate(x, sizes, "linear", mode == "STRICT_ALIGN_CORNERS")
    return _sample(x, sizes, mode, "bilinear")


def _scaled(d: TensorDice, x: Tensor) -> tuple[list[int], dict[str, object]]:
    height, width = d.ints(2, 1, 4) if d.flip() else [n / 8 for n in d.ints(2, 8, 28)]
    kind = np.int32 if isinstance(height, int) else np.float32
    sizes = [math.floor(x.shape[-2] * height), math.floor(x.shape[-1] * width)]
    factors = {"scale_factor_height": kind(height), "scale_factor_width": kind(width)}
    return sizes, {"x": Fed(x), **factors}


def upsample_nearest_neighbor(d: TensorDice) -> Case:
    x = _image(d)
    sizes, arguments = _scaled(d, x)
    return Case(arguments, [_interpolate(x, sizes, "nearest")])


def upsample_bilinear(d: TensorDice) -> Case:
    x = _image(d)
    sizes, arguments = _scaled(d, x)
    aligns = d.maybe(d.flip(0.3))
    centres = d.maybe(aligns is False and d.flip(), since=16)
    mode = "STRICT_ALIGN_CORNERS"
    if aligns is False:
        mode = "DEFAULT" if centres is False else "UNALIGN_CORNERS"
    arguments |= {"align_corners": aligns, "half_pixel_centers": centres}
    return Case(arguments, [_linear(x, sizes, mode)])


def resize_nearest_neighbor(d: TensorDice) -> Case:
    x, sizes = _image(d), d.ints(2, 1, 12)
    arguments = {"x": Fed(x), "target_size_height": sizes[0], "target_size_width": sizes[1]}
    return Case(arguments, [_interpolate(x, sizes, "nearest-exact")])


def resize_bilinear(d: TensorDice) -> Case:
    x, sizes, mode = _image(d), d.ints(2, 1, 12), d.maybe(d.choice(_MODES))
    arguments = {"x": Fed(x), "target_size_height": sizes[0], "target_size_width": sizes[1]}
    return Case(arguments | {"sampling_mode": mode}, [_linear(x, sizes, mode or "DEFAULT")])


def resize(d: TensorDice) -> Case:
    x, mode = _image(d), d.choice(_MODES)
    method = d.maybe(d.pick("LINEAR", "NEAREST_NEIGHBOR", "NEAREST_NEIGHBOR"))
    is_nearest = method == "NEAREST_NEIGHBOR"

    def has_tie(old: int, new: int) -> bool:
        return bool(((_points(mode, old, new) % 1 - 0.5).abs() < 1e-6).any())

    # Apple does not say which way a tie goes, so nearest sampling keeps to sizes that have none.
    olds = x.shape[-d.randint(1, 3) :]
    fits = [[n for n in range(1, 13) if not (is_nearest and has_tie(old, n))] for old in olds]
    if not all(fits):
        return resize(d)
    sizes = [d.choice(options) for options in fits]
    y = _sample(x, sizes, mode, "nearest") if is_nearest else _linear(x, sizes, mode)
    shape = [0 if new == old and d.flip() else new for old, new in zip(olds, sizes, strict=True)]
    arguments = {"x": Fed(x), "shape": shape, "resized_dims": np.uint32(len(sizes))}
    return Case(arguments | {"interpolation_mode": method, "sampling_mode": mode}, [y])
