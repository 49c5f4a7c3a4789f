"""Every place where milane is meant to differ from its oracles, and why."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    ops: str  # A pattern for the whole of the op's name.
    mismatch: str  # A pattern for the start of the mismatch, as the report would print it.
    reason: str

    def covers(self, op: str, mismatch: str) -> bool:
        return bool(re.fullmatch(self.ops, op) and re.match(self.mismatch, mismatch))


DIFFERENCES: tuple[Difference, ...] = ()
