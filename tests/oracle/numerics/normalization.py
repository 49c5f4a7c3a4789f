"""The five norms."""

import torch
from torch.nn import functional

from oracle.numerics.case import Case, Fed, Tensor, TensorDice


def _epsilon(d: TensorDice) -> float | None:
    """fp16 cannot hold the defaults exactly, so there it is always given."""
    epsilon = d.real(1e-3, 0.1)
    return epsilon if d.dtype == "fp16" else d.maybe(epsilon)


def _input(d: TensorDice, shape: list[int]) -> Tensor:
    """Sometimes so small that the default epsilon decides the result."""
    scale = d.pick(1, 4, 0.003)
    return d.tensor(*shape, least=-scale, most=2 * scale)


def layer_norm(d: TensorDice) -> Case:
    x = _input(d, d.shape())
    axes = d.maybe(d.axes(x.ndim))
    named = [axis % x.ndim for axis in axes or range(x.ndim)]
    last = list(range(-len(named), 0))
    shape = [x.shape[axis] for axis in named]
    gamma, beta, epsilon = d.maybe(d.tensor(*shape)), d.maybe(d.tensor(*shape)), _epsilon(d)
    y = functional.layer_norm(x.movedim(named, last), shape, gamma, beta, epsilon or 1e-5)
    arguments = {"x": Fed(x), "axes": axes, "gamma": gamma, "beta": beta, "epsilon": epsilon}
    return Case(arguments, [y.movedim(last, named)])


def batch_norm(d: TensorDice) -> Case:
    x = _input(d, d.shape(3, 5))
    mean, gamma, beta = d.tensor(3, x.shape[1])
    variance = d.tensor(x.shape[1], least=0, most=d.pick(2, 1e-4))
    gamma, beta, epsilon = d.maybe(gamma), d.maybe(beta), _epsilon(d)
    y = functional.batch_norm(x, mean, variance, gamma, beta, eps=epsilon or 1e-5)
    arguments = {"mean": mean, "variance": variance, "gamma": gamma, "beta": beta}
    return Case({"x": Fed(x), "epsilon": epsilon} | arguments, [y])


def instance_norm(d: TensorDice) -> Case:
    x = _input(d, [*d.shape(2, 3), d.randint(2, 6)])
    gamma, beta = map(d.maybe, d.tensor(2, x.shape[1]))
    epsilon = _epsilon(d)
    y = functional.instance_norm(x, weight=gamma, bias=beta, eps=epsilon or 1e-5)
    return Case({"x": Fed(x), "gamma": gamma, "beta": beta, "epsilon": epsilon}, [y])


def l2_norm(d: TensorDice) -> Case:
    x, epsilon = _input(d, d.shape(3, 5)), _epsilon(d)
    norm = torch.linalg.vector_norm(x, dim=(-3, -2, -1), keepdim=True)
    return Case({"x": Fed(x), "epsilon": epsilon}, [x / (norm**2 + (epsilon or 1e-6)).sqrt()])


def local_response_norm(d: TensorDice) -> Case:
    x = d.tensor(d.randint(1, 2), d.randint(1, 8), *d.shape(1, 2), least=-9, most=9)
    size = d.randint(1, 6)
    alpha, beta, k = (d.maybe(d.real(0.1, 2)) for _ in range(3))
    y = functional.local_response_norm(x, size, alpha or 1e-4, beta or 0.75, k or 1)
    return Case({"x": Fed(x), "size": size, "alpha": alpha, "beta": beta, "k": k}, [y])
