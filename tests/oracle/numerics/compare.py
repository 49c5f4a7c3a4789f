"""Runs the cases of one op in batches, and compares the results."""

import warnings
from collections.abc import Callable

import numpy as np
import torch

from oracle.command import Milane
from oracle.mil import OPSETS, Array, Constant, Operand, Statement, TensorType, Value
from oracle.numerics import convolution, normalization, pooling, recurrent, resampling, resizing
from oracle.numerics.case import Case, Fed, TensorDice
from oracle.report import Report
from oracle.trial import NUMPY_TYPES, Trial, run_all

# For each op, its reference and its number of cases.
REFERENCES: dict[str, tuple[Callable[[TensorDice], Case], int]] = {
    "conv": (convolution.conv, 1000),
    "conv_transpose": (convolution.conv_transpose, 1000),
    "avg_pool": (pooling.pool, 500),
    "l2_pool": (pooling.pool, 300),
    "max_pool": (pooling.pool, 400),
    "resize": (resizing.resize, 300),
    "resize_bilinear": (resizing.resize_bilinear, 300),
    "resize_nearest_neighbor": (resizing.resize_nearest_neighbor, 200),
    "upsample_bilinear": (resizing.upsample_bilinear, 300),
    "upsample_nearest_neighbor": (resizing.upsample_nearest_neighbor, 200),
    "affine": (resampling.affine, 100),
    "crop_resize": (resampling.crop_resize, 200),
    "resample": (resampling.resample, 500),
    "batch_norm": (normalization.batch_norm, 200),
    "instance_norm": (normalization.instance_norm, 200),
    "l2_norm": (normalization.l2_norm, 200),
    "layer_norm": (normalization.layer_norm, 300),
    "local_response_norm": (normalization.local_response_norm, 200),
    "gru": (recurrent.recurrent, 300),
    "lstm": (recurrent.recurrent, 400),
    "rnn": (recurrent.recurrent, 200),
}
_FIRST_OPSET = {"resize": 17}

# Errors allowed: of the largest expected magnitude, for fp32 arithmetic; and of each element, for
# its rounding to fp16.
_ARITHMETIC = 2e-5
_ROUNDING = {"fp32": 0, "fp16": 2**-11}


def _typed(value: object, floats: str) -> tuple[TensorType, Array]:
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return TensorType("string"), array
    wide = {"float64": floats, "int64": "int32", "float32": "fp32"}
    dtype = wide.get(array.dtype.name, array.dtype.name)
    return TensorType(dtype, array.shape), array.astype(NUMPY_TYPES[dtype])


def _trial(case: Case, dice: TensorDice, prefix: str) -> Trial:
    arguments: dict[str, list[Operand]] = {}
    inputs: dict[Value, Array] = {}
    for name, argument in case.arguments.items():
        if isinstance(argument, Fed):
            type_, array = _typed(argument.tensor, argument.dtype or dice.dtype)
            value = Value(f"{prefix}_{name}", type_)
            inputs[value] = array
            arguments[name] = [value]
        elif argument is not None:
            arguments[name] = [Constant(*_typed(argument, dice.dtype))]
    results = [
        Value(f"{prefix}_{index}", TensorType(dice.dtype, tuple(tensor.shape)))
        for index, tensor in enumerate(case.expected)
    ]
    return Trial(dice.opset, inputs, [Statement(results, dice.op, arguments)])


def _difference(found: Array, expected: Array, dtype: str) -> str | None:
    if found.shape != expected.shape or found.dtype != NUMPY_TYPES[dtype]:
        return f"expected {dtype} {expected.shape}, found {found.dtype} {found.shape}"
    size = np.abs(expected)
    allowed = _ARITHMETIC * max(size.max(), 1) + _ROUNDING[dtype] * size
    wrong = np.argwhere(~(np.abs(found - expected) <= allowed))
    if len(wrong) == 0:
        return None
    at = tuple(wrong[0].tolist())
    return f"{len(wrong)} of {found.size} differ; at {at}, {found[at]} is not {expected[at]}"


def compare(op: str, milane: Milane, report: Report) -> None:
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "Using padding='same'")
    reference, count = REFERENCES[op]
    opsets = [opset for opset in OPSETS if opset >= _FIRST_OPSET.get(op, 0)]
    for opset in opsets:
        dice = [TensorDice(report.seed, op, opset, n) for n in range(count // len(opsets))]
        cases = list(map(reference, dice))
        trials = [_trial(case, dice[n], f"case{n}") for n, case in enumerate(cases)]
        report.count(op, "numbers", len(cases))
        for n, outputs in enumerate(run_all(milane, trials)):
            pairs = zip(trials[n].results, cases[n].expected, strict=True)
            expected = {result.name: tensor.numpy() for result, tensor in pairs}
            if isinstance(outputs, str):
                problem: str | None = outputs
            else:
                problems = (_difference(outputs[k], y, dice[n].dtype) for k, y in expected.items())
                problem = next(filter(None, problems), None)
            if problem:
                archives = {"inputs": trials[n].arrays, "expected": expected}
                report.mismatch(op, "equals PyTorch", problem, trials[n].function, archives)
