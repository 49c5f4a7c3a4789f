"""Drives the milane command, as a user would."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oracle.mil import PROGRAM_HEAD, Array, Function, program

_DIAGNOSTIC = re.compile(r"^model\.mil:(\d+):\d+: (error|warning): .* \[([a-z0-9-]+)\]$", re.M)


class CommandError(Exception):
    """The command failed, in a way that names no line."""


@dataclass(frozen=True)
class Diagnostic:
    code: str
    text: str


@dataclass(frozen=True)
class Milane:
    executable: Path
    scratch: Path

    def check(self, functions: Sequence[Function]) -> list[list[Diagnostic]]:
        """Each function's errors. An unknown op counts as one, since nothing checks it."""
        lines: list[str] = []
        owners: list[int] = []
        for index, function in enumerate(functions):
            own = function.lines(f"f{index}")
            lines += own
            owners += [index] * len(own)
        done = self._call(program(lines), "check")
        matches = list(_DIAGNOSTIC.finditer(done.stderr))
        if done.returncode != int(any(match[2] == "error" for match in matches)):
            raise CommandError(f"exit status {done.returncode}: {done.stderr[:500]}")

        found: list[list[Diagnostic]] = [[] for _ in functions]
        ends = [*(match.start() for match in matches), len(done.stderr)][1:]
        for match, end in zip(matches, ends, strict=True):
            if match[2] == "error" or match[3] == "unknown-op":
                owner = owners[int(match[1]) - len(PROGRAM_HEAD) - 1]
                found[owner].append(Diagnostic(match[3], done.stderr[match.start() : end]))
        return found

    def run(self, function: Function, inputs: Mapping[str, Array]) -> dict[str, Array]:
        save_arrays(self.scratch / "in.npz", inputs)
        arguments = ["--inputs", "in.npz", "-o", "out.npz", "--device", "cpu"]
        done = self._call(program(function.lines("main")), "run", *arguments)
        if done.returncode != 0:
            raise CommandError(f"exit status {done.returncode}: {done.stderr[:500]}")
        with np.load(self.scratch / "out.npz") as outputs:
            return dict(outputs)

    def _call(self, text: str, command: str, *more: str) -> subprocess.CompletedProcess[str]:
        (self.scratch / "model.mil").write_text(text)
        return subprocess.run(
            [self.executable, command, "model.mil", *more],
            cwd=self.scratch,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    np.savez(path, **arrays)
