"""The peak heap of compiling GPT-2 small.

That is taken to be all the anonymous memory that the process has resident, whoever allocated it.
The peak resident set, which also holds the mapped weights, is given beside it.
"""

import json
import math
import re
import sys
from collections.abc import Iterator

from bench import models
from bench.settings import Settings
from bench.table import Line, megabytes, skipped, verdict

_WEIGHT = re.compile(r"tensor<fp32, (\[[\d, ]+\])>\(BLOBFILE")


def measure(settings: Settings) -> Iterator[Line]:
    work = "Peak heap in `compile` of GPT-2 small"
    if sys.platform != "linux":
        yield skipped(work, "it is read from Linux's /proc")
        return
    model = models.exported_gpt2(settings)
    shapes = _WEIGHT.findall(model.text.read_text())
    largest = 4 * max(math.prod(json.loads(shape)) for shape in shapes)
    for option, spare in (("", 200e6), (" --no-measure", 100e6)):
        limit = 3 * largest + spare
        command = settings.compile(model.folder, settings.scratch / "compiled", measures=not option)
        resident = command.peak_resident_bytes()
        peak = max(command.peak_anonymous_bytes() for _ in range(settings.runs))
        yield Line(
            work.replace("`compile", f"`compile{option}"),
            f"{megabytes(peak)} (peak RSS {megabytes(resident)})",
            f"largest tensor: {megabytes(largest)}",
            f"{peak / largest:.2f}x",
            f"3x + {megabytes(spare)} = {megabytes(limit)}",
            verdict(peak <= limit),
        )
