"""What a call from Python adds to a small run."""

import importlib
import sys
import timeit
from collections.abc import Iterator

import numpy as np

from bench.settings import Settings
from bench.table import Line, verdict


def measure(settings: Settings) -> Iterator[Line]:
    sys.path.append(str(settings.milane.parents[1] / "python"))
    milane = importlib.import_module("milane")
    graph = milane.Graph()
    graph.output("y", milane.ops.relu(graph.input("x", "fp32", (1, 2))))
    model, inputs = milane.open(graph, device="cpu"), {"x": np.ones((1, 2), np.float32)}
    calls = 10_000
    times = sorted(timeit.repeat(lambda: model.run(inputs), number=calls, repeat=settings.runs))
    micro = times[len(times) // 2] / calls * 1e6
    work = "A whole run of one small op, from Python"
    yield Line(work, f"{micro:.1f} us", target="at most 20 us", result=verdict(micro <= 20))
