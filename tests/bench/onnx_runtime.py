"""MiniLM's ONNX file on the CPU, against ONNX Runtime with the same number of threads.

Both are called from this process, milane through the Python package beside the command.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from bench.process import Trial, WrongResultError, medians
from bench.settings import Settings
from bench.table import Line, faster, within
from oracle import onnx_models

_WARM_RUNS = 10


def _timed(work: Callable[[], Any], runs: int = 1) -> Trial:
    def trial() -> float:
        # ONNX Runtime's threads spin for a while after their work.
        time.sleep(0.2)
        if runs > 1:
            work()
        start = time.perf_counter()
        for _ in range(runs):
            work()
        return (time.perf_counter() - start) / runs

    return trial


def measure(settings: Settings) -> Iterator[Line]:
    os.environ["MILANE_THREADS"] = str(settings.threads)
    sys.path.append(str(settings.milane.parents[1] / "python"))
    milane = importlib.import_module("milane")
    case = onnx_models.minilm()

    def ours(source: Any) -> Callable[[], Any]:
        model = milane.open(source, device="cpu")
        return lambda: model.run(case.inputs)["last_hidden_state"]

    def theirs() -> Callable[[], Any]:
        session = onnx_models.session(case.file, threads=settings.threads)
        return lambda: session.run(None, case.inputs)[0]

    warm = [theirs(), ours(case.file), ours(milane.optimize(case.file))]
    if not all(onnx_models.worst_difference(run(), warm[0]()) <= 1e-4 for run in warm[1:]):
        raise WrongResultError("the output is not ONNX Runtime's")
    once = [_timed(lambda: theirs()()), _timed(lambda: ours(case.file)())]
    peer, first = medians(once, settings.runs)
    yield faster(
        "Reading MiniLM's ONNX file and running it once", first, "ONNX Runtime", peer, least=2
    )
    peer, *later = medians([_timed(run, _WARM_RUNS) for run in warm], settings.runs)
    for form, seconds in zip(("as read", "after `optimize`"), later, strict=True):
        yield within(f"A warm run of it, {form}", seconds, "ONNX Runtime", peer, most=1.1)
