"""milane's defaults, read from the op reference, which a test keeps equal to the declarations."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np

from oracle.mil import Array

_REFERENCE = Path(__file__).parents[3] / "docs/ops.md"
_EVERY_ELEMENT = {"ones": "1", "zeros": "0", "all false": "false"}


@cache
def documented(op: str, opset: int) -> dict[str, str]:
    section = _REFERENCE.read_text().partition(f"\n## {op}\n")[2].partition("\n## ")[0]
    found = {}
    for line in section.splitlines():
        if (later := re.match(r"From ios(\d+):", line)) and int(later[1]) > opset:
            break
        if row := re.fullmatch(r"\| `(\w+)` \|.*\| (.*) \|", line):
            found[row[1]] = row[2]
    return found


def describes(text: str, value: Array) -> bool:
    try:
        stated = json.loads(_EVERY_ELEMENT.get(text, text.removeprefix("fp32 ")))
    except json.JSONDecodeError:
        return False
    return bool(np.all(value == (value.dtype.type(stated) if value.dtype.kind == "f" else stated)))
