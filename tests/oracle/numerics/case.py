"""One call of an op, with the results that PyTorch gives for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

from oracle.dice import Dice

Tensor: TypeAlias = Any  # torch.Tensor, which the linter does not see.


@dataclass(frozen=True)
class Fed:
    """An argument that arrives as an input, where any other is a constant."""

    tensor: Tensor
    dtype: str | None = None


@dataclass(frozen=True)
class Case:
    """Floats take the case's element type, unless they are numpy values. None is left out."""

    arguments: Mapping[str, object]
    expected: Sequence[Tensor]


class TensorDice(Dice):
    """Its numbers are fp64 and exact in `dtype`, so that both sides start from the same ones."""

    def __init__(self, seed: int, op: str, opset: int, number: int) -> None:
        super().__init__(seed, op, opset, number)
        has_fp16 = opset >= 17 or op not in ("rnn", "gru", "lstm")
        self.dtype = "fp16" if has_fp16 and self.flip(0.25) else "fp32"
        self._generator = torch.Generator().manual_seed(self.getrandbits(63))

    def exact(self, tensor: Tensor) -> Tensor:
        return tensor.to(torch.float16 if self.dtype == "fp16" else torch.float32).double()

    def tensor(self, *shape: int, least: float = -1, most: float = 1) -> Tensor:
        unit = torch.rand(shape, generator=self._generator, dtype=torch.float64)
        return self.exact(least + unit * (most - least))

    def real(self, least: float, most: float) -> float:
        return float(self.tensor(least=least, most=most))
