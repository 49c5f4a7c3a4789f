"""max_pool, avg_pool and l2_pool."""

import math

import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, Tensor, TensorDice
from oracle.numerics.window import Window


def _slide(kind: str, x: Tensor, window: Window, pad: list[int], **options: object) -> Tensor:
    """PyTorch's pool. One axis runs as two, since only those take every option."""
    if len(window.taps) > 1:
        pool = getattr(functional, f"{kind}_pool{len(window.taps)}d")
        return pool(x, window.taps, window.strides, pad, **options)
    pool = getattr(functional, f"{kind}_pool2d")
    return pool(x[..., None], [*window.taps, 1], [*window.strides, 1], [*pad, 0], **options)[..., 0]


def _padded_by_torch(op: str, x: Tensor, window: Window, ceil: bool, excludes: bool) -> Tensor:
    pad = [before for before, _ in window.borders(x.shape[2:])]
    if op == "max_pool":
        return _slide("max", x, window, pad, ceil_mode=ceil)
    if op == "l2_pool":
        return _slide("avg", x * x, window, pad, ceil_mode=ceil, divisor_override=1).sqrt()
    return _slide("avg", x, window, pad, ceil_mode=ceil, count_include_pad=not excludes)


def _padded_first(op: str, x: Tensor, window: Window, excludes: bool) -> Tensor:
    """For the uneven and wide borders that PyTorch's pools do not take."""
    none = [0] * len(window.taps)
    if op == "max_pool":
        return _slide("max", window.padded(x, -math.inf), window, none)
    if op == "l2_pool":
        return _slide("avg", window.padded(x * x), window, none, divisor_override=1).sqrt()
    counted = window.padded(torch.ones_like(x), 0 if excludes else 1)
    return _slide("avg", window.padded(x), window, none) / _slide("avg", counted, window, none)


def pool(d: TensorDice) -> Case:
    rank = d.randint(1, 2 if d.op == "l2_pool" else 3)
    taps, strides = d.ints(rank, 1, 5), d.ints(rank, 1, 4)
    is_native = rank < 3 and d.flip()
    ceil = is_native and d.flip(0.7)
    if is_native:
        pad_type = d.pick("valid", "custom", "custom")
        custom = [n for k in taps for n in [d.randint(0, k // 2) * (pad_type == "custom")] * 2]
    else:
        pad_type, custom = d.pad_type(), [n for k in taps for n in d.ints(2, 0, k - 1)]
    if ceil:  # On an axis with no padding, MIL keeps a window that starts past the end.
        rows = zip(strides, taps, custom[::2], strict=True)
        strides = [stride if pad else min(stride, k) for stride, k, pad in rows]
    window = Window(taps, strides, [1] * rank, pad_type, custom)

    x = d.tensor(*d.ints(2, 1, 3), *window.sizes_that_fit(d.ints(rank, 0, 7)))
    excludes = d.maybe(d.flip()) if d.op == "avg_pool" else None
    if is_native:
        y = _padded_by_torch(d.op, x, window, ceil, bool(excludes))
    else:
        y = _padded_first(d.op, x, window, bool(excludes))
    arguments = {"x": Fed(x), "kernel_sizes": taps, "ceil_mode": ceil or d.maybe(False)}
    return Case(arguments | window.arguments() | {"exclude_padding_from_average": excludes}, [y])
