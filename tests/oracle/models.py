"""Takes packages that coremltools made from pretrained models through the command, and back."""

import json
import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil.frontend.milproto import helper as proto_types
from coremltools.converters.mil.frontend.milproto import load as proto_reader
from coremltools.converters.mil.mil import types

from oracle.command import CommandError
from oracle.converted import OUTPUT, SOURCES, Converted, convert

LEAST_COSINE = 0.999
PALETTISED = "minilm"
_PRODUCTS = {"conv", "conv_transpose", "linear", "matmul", "einsum", "scaled_dot_product_attention"}
# Compiling may add small constants, but one of the model's dense layers would be more than this.
_MOST_GROWTH = 1.01
_UINT4 = re.compile(r"tensor<uint4, (\[[\d, ]+\])>\(BLOBFILE")


class MismatchError(Exception):
    """The command succeeded, and what it made is wrong."""


def call(executable: Path, *arguments: str | Path) -> str:
    done = subprocess.run(
        [executable, *arguments], capture_output=True, text=True, timeout=1800, check=False
    )
    if done.returncode != 0:
        raise CommandError(f"{arguments[0]}: exit status {done.returncode}: {done.stderr[-1000:]}")
    return done.stdout


def stats(executable: Path, model: Path) -> Any:
    return json.loads(call(executable, "stats", model, "--format", "json"))


def check_steps(steps: list[Any]) -> str:
    products = [sum(step["ops_by_kind"].get(op, 0) for op in _PRODUCTS) for step in steps]
    holders = [step["device"] for step, count in zip(steps, products, strict=True) if count]
    if holders != ["ane"]:
        raise MismatchError(f"the products are in the steps {holders}, not in one ANE step")
    devices = ", ".join(step["device"] for step in steps)
    return f"steps: {devices}; all {sum(products)} products in one ANE step"


def _check_numbers(executable: Path, model: Path, converted: Converted, scratch: Path) -> str:
    results = scratch / "out.npz"
    call(executable, "run", model, "--inputs", converted.inputs, "-o", results)
    with np.load(results) as found_arrays, np.load(converted.expected) as expected_arrays:
        found, expected = found_arrays[OUTPUT], expected_arrays[OUTPUT]
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise MismatchError(f"{found.dtype} {found.shape}, not {expected.dtype} {expected.shape}")
    a, b = found.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    cosine = a @ b / (np.linalg.norm(a) * np.linalg.norm(b))
    if not cosine >= LEAST_COSINE:
        raise MismatchError(f"the cosine similarity of {model.name} with PyTorch is {cosine:.6f}")
    return f"cosine similarity {cosine:.6f}"


def _four_bit_elements(executable: Path, model: Path) -> int:
    texts = sorted(model.glob("*/model.mil")) or [model]
    shapes = [shape for text in texts for shape in _UINT4.findall(call(executable, "fmt", text))]
    return sum(math.prod(json.loads(shape)) for shape in shapes)


def _check_palettes(executable: Path, written: Path, source: Path) -> str:
    counts = [_four_bit_elements(executable, model) for model in (source, written)]
    sizes = [stats(executable, model)["total"]["weight_bytes"] for model in (source, written)]
    text = f"4-bit weights {counts[0]:,} -> {counts[1]:,}, in {sizes[0]:,} -> {sizes[1]:,} bytes"
    # At two to a byte, they must be nine tenths of the source.
    if counts[0] < 1.8 * sizes[0] or counts[1] != counts[0] or sizes[1] > _MOST_GROWTH * sizes[0]:
        raise MismatchError(f"the weights are not kept in 4 bits: {text}")
    return text


def _describe_type(tensor: Any) -> str:
    if not types.is_tensor(tensor):
        return f"{types.builtin_to_string(tensor)} []"
    return f"{types.builtin_to_string(tensor.get_primitive())} {[*map(int, tensor.get_shape())]}"


def _check_in_coremltools(written: Path, source: Path) -> str:
    """coremltools infers each type anew as it loads, and each must be what the file declares."""
    try:
        model = ct.models.MLModel(str(written), skip_model_load=True)
        spec = model.get_spec()
        program = proto_reader.load(spec, spec.specificationVersion, model.weights_dir)
    except Exception as error:
        raise MismatchError(f"coremltools refuses {written.name}: {error!r}") from error
    original = ct.utils.load_spec(str(source))
    for side in ("input", "output"):
        if getattr(spec.description, side) != getattr(original.description, side):
            raise MismatchError(f"the description of an {side} has changed")

    inferred = {
        value.name: _describe_type(value.sym_type)
        for op in program.functions["main"].operations
        for value in op.outputs
    }
    function = spec.mlProgram.functions["main"]
    operations = function.block_specializations[function.opset].operations
    results = [result for op in operations for result in op.outputs]
    for result in results:
        declared = _describe_type(proto_types.proto_to_types(result.type))
        if (found := inferred.get(result.name)) != declared:
            raise MismatchError(f"{result.name} is {declared}, but {found} for coremltools")
    return f"coremltools agrees on {len(results)} types"


def _checks(
    executable: Path, converted: Converted, scratch: Path, *, palettised: bool
) -> Iterator[str]:
    """Says what has held so far. Raises CommandError or MismatchError."""
    source, folder = converted.package, scratch / "compiled"
    call(executable, "check", source)
    call(executable, "compile", source, "--target", "m1", "-o", folder)
    yield check_steps(stats(executable, folder)["steps"])
    yield _check_numbers(executable, folder, converted, scratch)
    if palettised:
        yield _check_palettes(executable, folder, source)

    for command, *options in (["opt"], ["compile", "--target", "m1"]):
        package = scratch / f"{command}.mlpackage"
        call(executable, command, source, *options, "-o", package)
        yield f"{package.name}: {_check_in_coremltools(package, source)}"
        yield f"{package.name}: {_check_numbers(executable, package, converted, scratch)}"
        if palettised:
            yield f"{package.name}: {_check_palettes(executable, package, source)}"


def holds(label: str, checks: Callable[[Path], Iterator[str]]) -> bool:
    """Gives `checks` a scratch folder, and prints what they say or why they fail."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for line in checks(Path(scratch)):
                print(f"{label}: {line}", flush=True)
    except (CommandError, MismatchError) as error:
        print(f"MISMATCH {label}: {error}", flush=True)
        return False
    return True


def compare(executable: Path, cache: Path) -> int:
    """Counts the packages that have a mismatch."""
    cases = [*((name, False) for name in SOURCES), (PALETTISED, True)]
    mismatches = 0
    for name, palettised in cases:
        converted = convert(name, cache, palettised=palettised)
        checks = partial(_checks, executable, converted, palettised=palettised)
        mismatches += not holds(converted.folder.name, checks)
    print(f"models: {mismatches} mismatches in {len(cases)} packages")
    return mismatches
