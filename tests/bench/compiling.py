"""`milane compile` against coremltools, and against copying the weights.

Both compilers get the same unoptimised fp32 program. milane reads text, compiles for the m1 and
writes the result. coremltools builds its IR and runs its default pipeline to fp16 for ios18, in
this process, and saves nothing. What milane wrote must compute what the source does.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil.frontend.milproto import load as proto_reader
from coremltools.converters.mil.mil import types
from coremltools.converters.mil.mil.passes.pass_pipeline import PassPipelineManager

from bench import llama, models
from bench.process import Command, WrongResultError, medians
from bench.settings import Settings
from bench.table import Line, faster, within

_LEAST_CORRELATION = 0.999


def _coremltools_once(build: Callable[[], Any]) -> float:
    # Frozen, the objects that importing PyTorch left do not slow coremltools' garbage collections.
    gc.collect()
    gc.freeze()
    start = time.perf_counter()
    program = build()
    PassPipelineManager.apply_pipeline(program, ct.PassPipeline.DEFAULT)
    seconds = time.perf_counter() - start
    gc.unfreeze()
    linears = program.find_ops(op_type="linear")
    if {op.outputs[0].dtype for op in linears} != {types.fp16}:
        raise WrongResultError("coremltools did not convert the linear layers to fp16")
    return seconds


def _coremltools(build: Callable[[], Any], settings: Settings) -> float:
    return statistics.median(_coremltools_once(build) for _ in range(settings.coremltools_runs))


def _checked_compile(model: models.Model, settings: Settings, *, measures: bool = False) -> Command:
    """The command, once its output has given the right numbers."""
    compiled, results = settings.scratch / "compiled", settings.scratch / "results.npz"
    command = settings.compile(model.folder, compiled, measures=measures)
    command.run()
    outputs = []
    for folder in (model.folder, compiled):
        settings.run_on_cpu(folder, model.inputs, results).run()
        with np.load(results) as arrays:
            (output,) = arrays.values()
        outputs.append(output)
    expected, found = outputs
    if found.shape != expected.shape:
        raise WrongResultError(f"the compiled model gives {found.shape}, not {expected.shape}")
    # Logits share a large offset, which would hide errors from a cosine similarity.
    correlation = np.corrcoef(expected.ravel(), found.ravel())[0, 1]
    if not correlation >= _LEAST_CORRELATION:
        raise WrongResultError(f"the compiled model's correlation is only {correlation:.6f}")
    return command


def graph_bound(settings: Settings) -> Iterator[Line]:
    """coremltools builds its IR with its builder."""
    source = llama.Llama()
    model = models.built("llama", source.build, source.inputs, settings)
    (ours,) = medians([_checked_compile(model, settings).seconds], settings.runs)
    work = f"`compile --no-measure` of {llama.LAYERS} Llama-style layers of width {llama.WIDTH}"
    yield faster(work, ours, "coremltools", _coremltools(source.build, settings), least=100)


def weight_bound(settings: Settings) -> Iterator[Line]:
    """coremltools builds its IR with its protobuf reader. `cp` takes turns with milane."""
    model = models.exported_gpt2(settings)
    copy = settings.scratch / "copy.bin"
    options = [] if sys.platform == "darwin" else ["--reflink=never"]
    cp = Command("cp", *options, model.weights, copy, output=copy)
    ours, copying = medians([_checked_compile(model, settings).seconds, cp.seconds], settings.runs)

    spec = ct.utils.load_spec(str(model.package))
    theirs = _coremltools(
        lambda: proto_reader.load(spec, spec.specificationVersion, str(model.weights.parent)),
        settings,
    )
    (measuring,) = medians(
        [_checked_compile(model, settings, measures=True).seconds], settings.runs
    )
    yield faster("`compile` of GPT-2 small", measuring, "coremltools", theirs, least=3)
    work = "`compile --no-measure` of GPT-2 small"
    yield faster(work, ours, "coremltools", theirs, least=10)
    size = model.weights.stat().st_size / 1e6
    yield within(work, ours, f"`cp` of its {size:.0f} MB of weights", copying, most=3)
