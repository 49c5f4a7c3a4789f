"""`milane run --device cpu` against PyTorch, in fp32 and with the same number of threads.

milane's time is the whole process: reading the model and the inputs, one run, and writing the
outputs. PyTorch's is one warm eager call under `inference_mode`. They take turns. milane's output
must be close to PyTorch's, and the same bytes with 1, 2 and 3 threads.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from bench import models
from bench.process import Command, WrongResultError, medians
from bench.settings import Settings
from bench.table import Line, megabytes, within
from oracle import pretrained
from oracle.converted import OUTPUT
from oracle.mil import Array

# As a fraction of the largest output. One rounding to fp16 can be five times this.
_TOLERANCE = 1e-4
_SIMULATED_TOLERANCE = 0.05


def _forward(source: pretrained.Source) -> Any:
    with torch.inference_mode():
        return source.module(*source.tensors)


def _wait_until_idle() -> None:
    """PyTorch's threads spin for a while after their work, and would take cores from milane."""
    interval = 0.05
    for _ in range(100):
        start = time.process_time()
        time.sleep(interval)
        if time.process_time() - start < interval / 50:
            return
    raise WrongResultError("PyTorch's threads do not go to sleep; is OMP_WAIT_POLICY set?")


def _pytorch_seconds(source: pretrained.Source) -> float:
    """An untimed call first wakes the threads, and refills the caches that milane emptied."""
    _forward(source)
    start = time.perf_counter()
    _forward(source)
    seconds = time.perf_counter() - start
    _wait_until_idle()
    return seconds


def _check(model: models.Model, expected: Array, settings: Settings) -> None:
    results = settings.scratch / "results.npz"
    digests = set()
    for threads in sorted({1, 2, 3, settings.threads}):
        settings.run_on_cpu(model.folder, model.inputs, results, threads).run()
        digests.add(hashlib.sha256(results.read_bytes()).digest())
    if len(digests) > 1:
        raise WrongResultError("the output depends on MILANE_THREADS")
    with np.load(results) as arrays:
        found = arrays[OUTPUT]
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise WrongResultError(
            f"the output is {found.dtype} {found.shape}, not {expected.dtype} {expected.shape}"
        )
    error = np.abs(found - expected).max() / np.abs(expected).max()
    if not error <= _TOLERANCE:
        raise WrongResultError(f"the output is off by {error:.2g} of PyTorch's largest element")


def _compare(
    name: str, title: str, load: Callable[[], pretrained.Source], settings: Settings
) -> Iterator[Line]:
    torch.set_num_threads(settings.threads)
    source = load()
    model = models.optimised(name, source, settings)
    _check(model, _forward(source).numpy(), settings)
    command = settings.run_on_cpu(model.folder, model.inputs, settings.scratch / "results.npz")
    theirs, ours = medians([lambda: _pytorch_seconds(source), command.seconds], settings.runs)
    line = within(f"`run` of {title}", ours, "PyTorch", theirs, most=1.5)
    resident = megabytes(command.peak_resident_bytes())
    yield replace(line, milane=f"{line.milane} (peak RSS {resident})")


def gpt2(settings: Settings) -> Iterator[Line]:
    return _compare("gpt2", "GPT-2 small at 128 tokens", pretrained.gpt2, settings)


def whisper(settings: Settings) -> Iterator[Line]:
    title = "the Whisper tiny encoder"
    return _compare("whisper-encoder", title, pretrained.whisper_encoder, settings)


def resnet(settings: Settings) -> Iterator[Line]:
    return _compare("resnet18", "ResNet-18", pretrained.resnet18, settings)


def _simulate(
    name: str, title: str, load: Callable[[], pretrained.Source], settings: Settings
) -> Iterator[Line]:
    """The compiled model on the simulator, against the same model on the CPU."""
    source = load()
    model = models.optimised(name, source, settings)
    compiled, results = settings.scratch / "compiled", settings.scratch / "results.npz"
    settings.compile(model.folder, compiled).run()

    def on(device: str, threads: int | None = None) -> Command:
        arguments = "run", compiled, "--device", device, "--inputs", model.inputs
        return settings.command(*arguments, output=results, threads=threads)

    digests = set()
    for threads in (1, 3):
        on("sim", threads).run()
        digests.add(hashlib.sha256(results.read_bytes()).digest())
    if len(digests) > 1:
        raise WrongResultError("the output depends on MILANE_THREADS")
    expected = _forward(source).numpy()
    with np.load(results) as arrays:
        error = np.linalg.norm(arrays[OUTPUT] - expected) / np.linalg.norm(expected)
    if not error <= _SIMULATED_TOLERANCE:
        raise WrongResultError(f"the output is off by {error:.2%}")
    ours, theirs = medians([on("sim").seconds, on("cpu").seconds], settings.runs)
    yield within(f"`run --device sim` of {title}", ours, "`--device cpu`", theirs, most=8)


def simulated_gpt2(settings: Settings) -> Iterator[Line]:
    return _simulate("gpt2", "GPT-2 small", pretrained.gpt2, settings)


def simulated_whisper(settings: Settings) -> Iterator[Line]:
    title = "the Whisper tiny encoder"
    return _simulate("whisper-encoder", title, pretrained.whisper_encoder, settings)
