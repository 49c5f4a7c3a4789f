"""The peak heap of compiling GPT-2 small, by heaptrack.

heaptrack records every call of `malloc` and its kin, on all threads. It does not see `mmap`, so
the peak resident set, which also holds the mapped weights, is given beside it.
"""

import json
import math
import re
import shutil
from collections.abc import Iterator

from bench import models
from bench.process import Command, WrongResultError, find
from bench.settings import Settings
from bench.table import Line, megabytes, skipped, verdict

_WEIGHT = re.compile(r"tensor<fp32, (\[[\d, ]+\])>\(BLOBFILE")
_UNITS = {"B": 1, "K": 1e3, "M": 1e6, "G": 1e9}


def _peak_heap(command: Command, settings: Settings) -> float:
    command.under("heaptrack", "--output", settings.scratch / "heap").run()
    (record,) = settings.scratch.glob("heap.*")
    summary = Command("heaptrack_print", "-p0", "-a0", "-T0", record).run()
    peak = find(r"peak heap memory consumption: ([\d.]+[BKMG])", summary)
    if float(peak[:-1]) == 0:
        raise WrongResultError("heaptrack saw no allocation")
    return float(peak[:-1]) * _UNITS[peak[-1]]


def measure(settings: Settings) -> Iterator[Line]:
    work = "Peak heap in `compile` of GPT-2 small"
    if not shutil.which("heaptrack"):
        yield skipped(work, "heaptrack is not installed")
        return
    model = models.exported_gpt2(settings)
    shapes = _WEIGHT.findall(model.text.read_text())
    largest = 4 * max(math.prod(json.loads(shape)) for shape in shapes)
    limit = 3 * largest + 100e6
    command = settings.compile(model.folder, settings.scratch / "compiled")
    resident = command.peak_resident_bytes()
    peak = _peak_heap(command, settings)
    yield Line(
        work,
        f"{megabytes(peak)} (peak RSS {megabytes(resident)})",
        f"largest tensor: {megabytes(largest)}",
        f"{peak / largest:.2f}x",
        f"3x + 100 MB = {megabytes(limit)}",
        verdict(peak <= limit),
    )
