"""Just enough of MIL to print test programs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

OPSETS = (15, 16, 17, 18, 19)


def joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def size_text(size: int | None) -> str:
    return "?" if size is None else str(size)


@dataclass(frozen=True)
class TensorType:
    dtype: str
    shape: tuple[int | None, ...] = ()

    def __str__(self) -> str:
        if not self.shape:
            return self.dtype
        return f"tensor<{self.dtype}, [{joined(map(size_text, self.shape))}]>"


@dataclass(frozen=True)
class ListType:
    element: TensorType
    length: int | None

    def __str__(self) -> str:
        return f"list<{self.element}, {size_text(self.length)}>"


@dataclass(frozen=True)
class StateType:
    element: TensorType

    def __str__(self) -> str:
        return f"state<{self.element}>"


@dataclass(frozen=True)
class DictType:
    key: TensorType
    element: TensorType

    def __str__(self) -> str:
        return f"dict<{self.key}, {self.element}>"


Type = TensorType | ListType | StateType | DictType


@dataclass(frozen=True)
class Value:
    name: str
    type: Type

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Constant:
    type: TensorType | ListType
    data: Array

    def __str__(self) -> str:
        return f"{self.type}({_literal(self.data.tolist())})"


def _literal(data: object) -> str:
    match data:
        case list():
            return f"[{joined(map(_literal, data))}]"
        case bool():
            return str(data).lower()
        case str():
            return f'"{data}"'
        case _:
            return repr(data)


Operand = Value | Constant


@dataclass(frozen=True)
class Block:
    params: Sequence[Value]
    statements: Sequence["Statement"]
    outputs: Sequence[Value]

    def lines(self, head: str = "", tail: str = "") -> Iterator[str]:
        yield f"{head}({_declared(self.params)}) {{"
        for statement in self.statements:
            yield from _indented(statement.lines())
        yield f"}} -> ({joined(self.outputs)}){tail}"


@dataclass(frozen=True)
class Statement:
    results: Sequence[Value]
    op: str
    arguments: Mapping[str, Sequence[Operand]]
    blocks: Sequence[Block] = ()
    takes_attributes: bool = False

    def lines(self) -> Iterator[str]:
        arguments = joined(
            f"{name} = {operands[0] if len(operands) == 1 else f'({joined(operands)})'}"
            for name, operands in self.arguments.items()
        )
        call = f"()[{arguments}]" if self.takes_attributes and arguments else f"({arguments})"
        lines = [f"{_declared(self.results)} = {self.op}{call}"]
        for block in self.blocks:
            lines += _indented(block.lines())
        yield from lines[:-1]
        yield lines[-1] + ";"


@dataclass(frozen=True)
class Function:
    opset: int
    body: Block

    def lines(self, name: str) -> list[str]:
        return list(_indented(self.body.lines(f"func {name}<ios{self.opset}>", ";")))


PROGRAM_HEAD = ("program(1.3)", "{")


def program(lines: Iterable[str]) -> str:
    return "\n".join([*PROGRAM_HEAD, *lines, "}\n"])


def _declared(values: Iterable[Value]) -> str:
    return joined(f"{value.type} {value.name}" for value in values)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return ("    " + line for line in lines)
