"""Counts what was compared, and saves a program for each mismatch."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from oracle.command import save_arrays
from oracle.differences import DIFFERENCES, Difference
from oracle.mil import Array, Function, program

COLUMNS = ("numbers", "calls", "wrong types", "signatures", "defaults", "known", "mismatches")
_SHOWN_FOR_EACH_KIND = 2


class Report:
    def __init__(self, seed: int, folder: Path) -> None:
        self.seed = seed
        self._folder = folder
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._shown: Counter[tuple[str, str]] = Counter()
        self._excused: Counter[Difference] = Counter()

    def count(self, op: str, column: str, amount: int = 1) -> None:
        self._counts[op][column] += amount

    def mismatch(
        self,
        op: str,
        claim: str,
        found: str,
        function: Function | None = None,
        archives: Mapping[str, Mapping[str, Array]] | None = None,
    ) -> None:
        """Records that `claim` does not hold for `op`, unless that is a known difference."""
        for difference in DIFFERENCES:
            if difference.covers(op, claim, found):
                self._excused[difference] += 1
                self.count(op, "known")
                return
        self.count(op, "mismatches")
        kind = (op, claim.split()[0])
        self._shown[kind] += 1
        if self._shown[kind] > _SHOWN_FOR_EACH_KIND:
            return
        print(f"MISMATCH {op}, seed {self.seed}: {claim}: {found}", flush=True)
        if function:
            self._folder.mkdir(parents=True, exist_ok=True)
            stem = self._folder / f"{op}-{self.seed}-{self._counts[op]['mismatches']}"
            stem.with_suffix(".mil").write_text(program(function.lines("main")))
            for name, arrays in (archives or {}).items():
                save_arrays(stem.with_suffix(f".{name}.npz"), arrays)
            print(f"  saved as {stem}.mil")

    def finish(self) -> int:
        """Prints the counts, and gives the exit status."""
        total = sum(self._counts.values(), Counter[str]())
        print(f"\n{'':40}" + "".join(f"{column:>12}" for column in COLUMNS))
        for name, counts in [*self._counts.items(), (f"{len(self._counts)} ops", total)]:
            print(f"{name:40}" + "".join(f"{counts[column] or '-':>12}" for column in COLUMNS))
        for difference, count in self._excused.items():
            print(f"known ({count}), {difference.ops}: {difference.reason}")
        print(f"Seed {self.seed}: {total['mismatches']} mismatches")
        return int(total["mismatches"] > 0)
