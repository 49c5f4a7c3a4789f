"""Real ONNX models against ONNX Runtime: as they are read, and compiled, on the simulator."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from huggingface_hub import hf_hub_download

from oracle import pretrained
from oracle.command import save_arrays
from oracle.mil import Array
from oracle.models import MismatchError, call, check_steps, holds, stats

# As a share of the largest element, and of the output's length.
_READ_TOLERANCE = 1e-3
_COMPILED_TOLERANCE = 0.01


@dataclass(frozen=True)
class Case:
    file: Path
    inputs: dict[str, Array]
    # Its length depends on the data, so part of it stays on the CPU.
    is_voice: bool = False
    # Values that magnify rounding. A second comparison gives both sides ONNX Runtime's.
    chaotic: tuple[str, ...] = ()


def session(file: Path, *, threads: int = 0, optimises: bool = True, profile: str = "") -> Any:
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def minilm(length: int = 128) -> Case:
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, length))
    mask = np.ones_like(tokens)
    tokens[:, -16:] = mask[:, -16:] = 0
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * mask}
    return Case(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), inputs)


def _piper(_: Path) -> Case:
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.random.default_rng(0).integers(3, 60, (1, 40))
    # The first and the last scale are those of the noise.
    scales = np.array([0, 1, 0], np.float32)
    inputs = {"input": phonemes, "input_lengths": np.array([40]), "scales": scales}
    return Case(Path(hf_hub_download("rhasspy/piper-voices", name)), inputs, is_voice=True)


def _kokoro(_: Path) -> Case:
    random = np.random.default_rng(0)
    inputs: dict[str, Array] = {
        "input_ids": np.pad(random.integers(43, 68, (1, 14)), ((0, 0), (1, 1))),
        "style": random.standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }
    file = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    # The spectrum of sines of thousands of radians, and its phase, in bins that are all but zero.
    spectrum = tuple(f"/decoder/decoder/generator/{op}_output_0" for op in ("Sqrt", "Where_1"))
    return Case(Path(file), inputs, is_voice=True, chaotic=spectrum)


def _exported(load: Callable[[], pretrained.Source]) -> Callable[[Path], Case]:
    def case(cache: Path) -> Case:
        source, file = load(), cache / f"{load.__name__}.onnx"
        if not file.exists():
            cache.mkdir(parents=True, exist_ok=True)
            names = list(source.inputs)
            torch.onnx.export(source.module, source.tensors, file, input_names=names, verbose=False)
        return Case(file, source.inputs)

    return case


CASES: dict[str, Callable[[Path], Case]] = {
    "minilm": lambda _: minilm(),
    "resnet18": _exported(pretrained.resnet18),
    "whisper-encoder": _exported(pretrained.whisper_encoder),
    "vit": _exported(pretrained.vit),
    "piper": _piper,
    "kokoro": _kokoro,
}


def worst_difference(found: Array, expected: Array) -> float:
    if found.shape != expected.shape:
        raise MismatchError(f"the output has shape {found.shape}, not {expected.shape}")
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def _with_values_pinned(case: Case, file: Path) -> Path:
    model = onnx.load(case.file)
    for name in case.chaotic:
        model.graph.output.add().name = name
    onnx.save(model, file)
    values = session(file).run(list(case.chaotic), case.inputs)
    for name, value in zip(case.chaotic, values, strict=True):
        model.graph.output.pop()
        model.graph.node.remove(next(n for n in model.graph.node if name in n.output))
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.save(model, file)
    return file


def _multiply_accumulates(case: Case, scratch: Path) -> int:
    """From the shapes in ONNX Runtime's profile, since those of a voice depend on the data."""
    profiled = session(case.file, optimises=False, profile=str(scratch / "profile"))
    profiled.run(None, case.inputs)
    graph = onnx.load(case.file).graph
    sizes = {tensor.name: tensor.dims for tensor in graph.initializer}
    convolutions = (node for node in graph.node if node.op_type.startswith("Conv"))
    weights = {f"{node.name}_kernel_time": sizes[node.input[1]] for node in convolutions}
    total = 0
    for event in json.loads(Path(profiled.end_profiling()).read_text()):
        op = event.get("args", {}).get("op_name")
        if op not in ("Conv", "ConvTranspose", "MatMul", "Gemm", "LSTM"):
            continue
        x, *_, y = (
            next(iter(typed.values()))
            for typed in event["args"]["input_type_shape"] + event["args"]["output_type_shape"][:1]
        )
        if op == "LSTM":
            total += 4 * math.prod(y) * (x[-1] + y[-1])
        elif op.startswith("Conv"):
            total += math.prod(y if op == "Conv" else x) * math.prod(weights[event["name"]][1:])
        else:
            total += math.prod(y) * x[-1]
    return total


def _checks(executable: Path, case: Case, scratch: Path) -> Iterator[str]:
    inputs, results, folder = scratch / "in.npz", scratch / "out.npz", scratch / "compiled"
    save_arrays(inputs, case.inputs)
    name = onnx.load(case.file, load_external_data=False).graph.output[0].name

    def ours(model: Path, device: str) -> Any:
        call(executable, "run", model, "--inputs", inputs, "--device", device, "-o", results)
        with np.load(results) as arrays:
            return arrays[name]

    [expected] = session(case.file).run([name], case.inputs)
    error = worst_difference(ours(case.file, "cpu"), expected)
    text = f"as read, off by {error:.1e} of the largest element"
    if case.chaotic:
        own = worst_difference(
            session(case.file, optimises=False).run([name], case.inputs)[0], expected
        )
        yield f"{text}; ONNX Runtime without its optimisations, by {own:.1e}"
        pinned = _with_values_pinned(case, scratch / "pinned.onnx")
        error = worst_difference(ours(pinned, "cpu"), session(pinned).run([name], case.inputs)[0])
        text = f"with its chaotic values pinned, off by {error:.1e}"
    if not error <= _READ_TOLERANCE:
        raise MismatchError(text)
    yield text

    shapes = [f"--shape={k}={'x'.join(map(str, v.shape))}" for k, v in case.inputs.items()]
    unmeasured = ["--no-measure"] if case.is_voice else []
    call(executable, "compile", case.file, "--target", "m4", *shapes, *unmeasured, "-o", folder)
    steps = stats(executable, folder)["steps"]
    if case.is_voice:
        on_ane = [step["multiply_accumulates"] for step in steps if step["device"] == "ane"]
        share = sum(on_ane) / _multiply_accumulates(case, scratch)
        yield f"{share:.1%} of the work is in {len(on_ane)} ANE steps, of {len(steps)} steps"
        return
    yield check_steps(steps)
    error = float(np.linalg.norm(ours(folder, "sim") - expected) / np.linalg.norm(expected))
    if not error <= _COMPILED_TOLERANCE:
        raise MismatchError(f"compiled, off by {error:.2%} on the simulator")
    yield f"compiled, off by {error:.2%} on the simulator"


def compare(executable: Path, cache: Path) -> int:
    """Counts the models that have a mismatch."""
    mismatches = 0
    for name, make in CASES.items():
        mismatches += not holds(name, partial(_checks, executable, make(cache)))
    print(f"onnx: {mismatches} mismatches in {len(CASES)} models")
    return mismatches
