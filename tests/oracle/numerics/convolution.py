"""conv, and conv_transpose as its gradient."""

from dataclasses import replace

import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, Tensor, TensorDice
from oracle.numerics.window import Window


def _window(d: TensorDice) -> Window:
    rank = d.randint(1, 3)
    return Window(
        taps=d.ints(rank, 1, d.pick(1, 3, 3, 6 - rank)),
        strides=d.ints(rank, 1, d.pick(1, 3)),
        dilations=d.ints(rank, 1, d.pick(1, 3)),
        pad_type=d.pad_type(),
        custom=d.ints(2 * rank, 0, 3),
    )


def _convolve(x: Tensor, weight: Tensor, bias: Tensor, window: Window, groups: int) -> Tensor:
    convolve = getattr(functional, f"conv{len(window.taps)}d")
    if window.pad_type == "same" and max(window.strides) == 1:
        return convolve(x, weight, bias, 1, "same", window.dilations, groups)
    return convolve(window.padded(x), weight, bias, window.strides, 0, window.dilations, groups)


def conv(d: TensorDice) -> Case:
    window, groups = _window(d), d.pick(1, 1, 2, 3)
    inputs, outputs = d.ints(2, 1, 3)
    sizes = window.sizes_that_fit(d.ints(len(window.taps), 0, 6))
    x = d.tensor(d.randint(1, 2), groups * inputs, *sizes)
    weight = d.tensor(groups * outputs, inputs, *window.taps)
    bias = d.maybe(d.tensor(groups * outputs))
    is_fed = max(window.dilations) == 1 and d.flip()
    arguments = {"x": Fed(x), "weight": Fed(weight) if is_fed else weight, "bias": bias}
    return Case(
        arguments | window.arguments() | {"groups": groups},
        [_convolve(x, weight, bias, window, groups)],
    )


def conv_transpose(d: TensorDice) -> Case:
    window, groups = _window(d), d.pick(1, 1, 2, 3)
    if window.pad_type == "same_lower":  # This op has no such mode.
        window = replace(window, pad_type="same")
    inputs, outputs = d.ints(2, 1, 3)
    sizes = window.sizes_that_fit(d.ints(len(window.taps), 0, 6))
    states_shape = d.flip(0.4)
    if not states_shape:  # Grow to the size that the op chooses when it is not told.
        for i, border in enumerate(window.borders(sizes)):
            covered = 0 if window.pad_type == "same" else window.spans[i] - sum(border)
            sizes[i] += (covered - sizes[i]) % window.strides[i]

    weight = d.tensor(groups * inputs, outputs, *window.taps)
    source = torch.zeros(d.randint(1, 2), groups * outputs, *sizes).double().requires_grad_()
    forward = _convolve(source, weight, None, window, groups)
    x = d.tensor(*forward.shape)
    (y,) = torch.autograd.grad(forward, source, x)
    bias = d.maybe(d.tensor(groups * outputs))
    if bias is not None:
        y = y + bias.reshape(-1, *[1] * len(sizes))
    arguments = {"x": Fed(x), "weight": weight, "bias": bias, "groups": groups}
    shape = {"output_shape": list(y.shape) if states_shape else None}
    return Case(arguments | window.arguments() | shape, [y])
