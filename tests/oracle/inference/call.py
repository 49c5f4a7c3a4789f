"""One call of an op, in a form that both milane and coremltools can be given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oracle import mil
from oracle.trial import NUMPY_TYPES

_SUB_BYTE = {"int4": (-8, 7), **{f"uint{n}": (0, 2**n - 1) for n in (1, 2, 3, 4, 6)}}
DTYPES = (*NUMPY_TYPES, *_SUB_BYTE)


@dataclass(frozen=True, eq=False)
class Argument:
    """A constant if it has data, else an input. An empty dtype is yet to be chosen."""

    shape: tuple[int | None, ...]
    data: mil.Array | None = None
    dtype: str = ""
    kind: str = "tensor"  # Or "list", whose length is shape[0], or "state".

    def fits(self, dtype: str) -> bool:
        if self.data is None:
            return dtype in NUMPY_TYPES
        if dtype == "string" or self.data.dtype.kind == "U":
            return dtype == "string" and self.data.dtype.kind == "U"
        if dtype in _SUB_BYTE:
            least, most = _SUB_BYTE[dtype]
            return bool(self.shape) and bool(np.isin(self.data, range(least, most + 1)).all())
        return dtype in NUMPY_TYPES and np.array_equal(
            self.data.astype(NUMPY_TYPES[dtype]), self.data
        )

    @property
    def array(self) -> mil.Array:
        return np.asarray(self.data, NUMPY_TYPES.get(self.dtype))

    def operand(self, name: str) -> mil.Operand:
        type_: mil.TensorType | mil.ListType = mil.TensorType(self.dtype, self.shape)
        if self.kind == "state":
            return mil.Value(name, mil.StateType(mil.TensorType(self.dtype, self.shape)))
        if self.kind == "list":
            type_ = mil.ListType(mil.TensorType(self.dtype, self.shape[1:]), self.shape[0])
        return mil.Value(name, type_) if self.data is None else mil.Constant(type_, self.array)


def fed(*shape: int, dtype: str = "", kind: str = "tensor") -> Argument:
    return Argument(shape, None, dtype, kind)


def constant(value: object, dtype: str = "") -> Argument:
    data = np.asarray(value)
    return Argument(data.shape, data, {"U": "string", "b": "bool"}.get(data.dtype.kind, dtype))


def ones(*shape: int, dtype: str = "") -> Argument:
    return constant(np.ones(shape, int), dtype)


@dataclass(frozen=True)
class Call:
    """An argument whose name starts with `_` is a block, and lists the values that it gives."""

    op: str
    opset: int
    arguments: Mapping[str, Sequence[Argument]]
    corner: str = ""  # Names a case that is known to be disputed, so that only it is excused.

    def changed(self, changes: Mapping[str, Sequence[Argument]]) -> "Call":
        """An empty list leaves the argument out."""
        merged = {**self.arguments, **changes}
        return replace(self, arguments={name: given for name, given in merged.items() if given})

    def function(self, types: Sequence[mil.Type]) -> mil.Function:
        """A function that declares the call's results to have `types`."""
        operands = {
            name: [argument.operand(f"{name}_{n}") for n, argument in enumerate(given)]
            for name, given in self.arguments.items()
        }
        inputs = [x for given in operands.values() for x in given if isinstance(x, mil.Value)]
        carried = operands.get("loop_vars", [])
        blocks = [_block(k, carried, operands.pop(k)) for k in self.arguments if k[0] == "_"]
        results = [mil.Value(f"result{n}", type_) for n, type_ in enumerate(types)]
        statement = mil.Statement(results, self.op, operands, blocks, self.op == "const")
        return mil.Function(self.opset, mil.Block(inputs, [statement], results))


def _block(name: str, takes: Sequence[mil.Operand], gives: Sequence[mil.Operand]) -> mil.Block:
    params = [mil.Value(f"in{name}{n}", x.type) for n, x in enumerate(takes)]
    outputs = [mil.Value(f"out{name}{n}", x.type) for n, x in enumerate(gives)]
    copies = [
        mil.Statement([y], "identity", {"x": [x]}) for x, y in zip(gives, outputs, strict=True)
    ]
    return mil.Block(params, copies, outputs)
