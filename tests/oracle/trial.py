"""Runs many small programs as one function, since starting the command costs more than they do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.command import CommandError, Milane
from oracle.mil import Array, Block, Function, Statement, Value

NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "fp16": np.dtype("float16"),
    "fp32": np.dtype("float32"),
    **{n: np.dtype(n) for n in ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32")},
}


@dataclass(frozen=True)
class Trial:
    """Statements with their inputs. Every result is an output."""

    opset: int
    inputs: Mapping[Value, Array]
    statements: Sequence[Statement]

    @property
    def results(self) -> list[Value]:
        return [result for statement in self.statements for result in statement.results]

    @property
    def arrays(self) -> dict[str, Array]:
        return {value.name: array for value, array in self.inputs.items()}

    @property
    def function(self) -> Function:
        return Function(self.opset, Block(list(self.inputs), self.statements, self.results))


def run_all(milane: Milane, trials: Sequence[Trial]) -> list[dict[str, Array] | str]:
    """For each trial, the outputs or the error. They must share an opset, and no name."""
    whole = Trial(
        trials[0].opset,
        {value: array for trial in trials for value, array in trial.inputs.items()},
        [statement for trial in trials for statement in trial.statements],
    )
    try:
        return [milane.run(whole.function, whole.arrays)] * len(trials)
    except CommandError as error:
        if len(trials) == 1:
            return [str(error)]
    half = len(trials) // 2
    return run_all(milane, trials[:half]) + run_all(milane, trials[half:])
